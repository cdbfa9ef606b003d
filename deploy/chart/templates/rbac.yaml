{{- include "rollkeeper.defaults" . }}
{{- $name := .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollkeeper
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-cluster
rules:
  - apiGroups: ['']
    resources: [namespaces, nodes]
    verbs: [get, list, watch]
  # To see whether an evicted pod could come back.
  - apiGroups: ['']
    resources: [persistentvolumes]
    verbs: [get]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get]
  - apiGroups: [autoapply.io]
    resources: [autoapplyconfigs]
    verbs: [get, list, watch]
  - apiGroups: [autoapply.io]
    resources: [autoapplyconfigs/status]
    verbs: [patch]
  - apiGroups: [autoapply.io]
    resources: [stagedchanges]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  {{- if .Values.nodeRefresh.enabled }}
  # To cordon, and to record a drain.
  - apiGroups: ['']
    resources: [nodes]
    verbs: [patch]
  # To keep a node until its disks are detached.
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [get, list, watch, delete]
  {{- end }}
{{ include "rollkeeper.binding" (dict "root" $ "kind" "ClusterRole" "name" (print $name "-cluster")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-workloads
rules:
  - apiGroups: ['']
    resources: [pods, configmaps{{ if .Values.watchSecrets }}, secrets{{ end }}]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [replicationcontrollers, persistentvolumeclaims, serviceaccounts]
    verbs: [get]
  - apiGroups: ['']
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [pods/eviction]
    verbs: [create]
  # To see that a deploy is still running its hooks.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  {{- if .Values.manifestApply.enabled }}
  # To see what needs an object before it is pruned.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  - apiGroups: ['']
    resources: [replicationcontrollers, persistentvolumeclaims]
    verbs: [list]
  {{- end }}
  # To start an extra pod, and for yolo.
  - apiGroups: ['']
    resources: [pods]
    verbs: [patch, delete]
  # To start a native update, and to hold one back.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [patch]
  - apiGroups: [autoapply.io]
    resources: [confighistories, restartrecords]
    verbs: [get, list, watch, create, update, delete]
  {{- if .Values.nodeRefresh.enabled }}
  - apiGroups: [infrastructure.giantswarm.io]
    resources: [awsclusters, awscontrolplanes, awsmachinedeployments]
    verbs: [get, list, watch, patch]
  {{- end }}
  {{- if or .Values.rollback.enabled .Values.versionedConfig.enabled }}
  # For snapshots, undos, and the copies that pods read.
  - apiGroups: ['']
    resources: [configmaps{{ if .Values.rollback.secrets }}, secrets{{ end }}]
    verbs: [create, patch, delete]
  {{- end }}
  {{- if or (.Values.reportHealth).enabled (.Values.reportHealth).cleanUp }}
  # To write a verdict on a ConfigMap, and to take it off.
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [patch]
  {{- end }}
  {{- if .Values.watchCsiSecrets }}
  - apiGroups: [secrets-store.csi.x-k8s.io]
    resources: [secretproviderclasses, secretproviderclasspodstatuses]
    verbs: [get, list, watch]
  {{- end }}
  {{- with .Values.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range .Values.namespaces | default (list "") }}
{{ include "rollkeeper.binding" (dict "root" $ "kind" "ClusterRole" "name" (print $name "-workloads") "namespace" .) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
rules:
  # The digest key, and the URLs of webhooks.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, create]
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [create]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [rollkeeper-info]
    verbs: [get, update]
  {{- if .Values.nodeRefresh.enabled }}
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [rollkeeper-refreshes]
    verbs: [get, patch]
  {{- end }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  {{- if .Values.manifestApply.enabled }}
  {{- include "rollkeeper.stagingRules" . | nindent 2 }}
  {{- end }}
{{ include "rollkeeper.binding" (dict "root" $ "kind" "Role" "name" $name "namespace" .Release.Namespace) }}
