{{- include "rollkeeper.defaults" . }}
{{- if .Values.userRoles.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
  - apiGroups: [autoapply.io]
    resources: [restartrecords]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
  - apiGroups: [autoapply.io]
    resources: [restartrecords]
    verbs: [create, update, patch]
  # Not for viewers: whoever can make a Secret anywhere could test guesses against these digests.
  - apiGroups: [autoapply.io]
    resources: [confighistories]
    verbs: [get, list, watch]
  # These have no namespace, so only a ClusterRoleBinding gives this.
  - apiGroups: [autoapply.io]
    resources: [stagedchanges]
    verbs: [get, list, watch, update]
---
# The policy without its webhooks, which plan, explain and wait need.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-info
  namespace: {{ quote .Release.Namespace }}
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [rollkeeper-info]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-info
  namespace: {{ quote .Release.Namespace }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-info }
{{- $readers := .Values.userRoles.policyReaders }}
{{- if .Values.userRoles.publicPolicy }}
{{- $readers = list "system:authenticated" }}
{{- else if has "system:authenticated" $readers }}
{{- /* It was the default of 0.2.0, which `helm upgrade --reuse-values` keeps. */}}
{{- $readers = append (without $readers "system:authenticated") "system:serviceaccounts" | uniq }}
{{- end }}
subjects:
  {{- range $readers }}
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }} }
  {{- end }}
{{- end }}
