{{- define "rollkeeper.labels" -}}
app.kubernetes.io/name: rollkeeper
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "rollkeeper.image" -}}
{{ quote (print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion)) }}
{{- end }}

{{/* What the restricted Pod Security level asks of a pod, and of a container. */}}
{{- define "rollkeeper.podSecurity" -}}
runAsNonRoot: true
{{- if not .Values.assignedUserIds }}
runAsUser: 1000
runAsGroup: 1000
fsGroup: 1000
{{- end }}
seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "rollkeeper.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: { drop: [ALL] }
{{- end }}

{{/* Binds the worker to a role. With no `namespace`, the binding is cluster-wide. */}}
{{- define "rollkeeper.binding" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ quote (.role | default .name) }} }
subjects:
  - { kind: ServiceAccount, name: rollkeeper, namespace: {{ quote .root.Release.Namespace }} }
{{- end }}

{{- define "rollkeeper.stagingRules" -}}
- apiGroups: ['']
  resources: [secrets]
  verbs: [get, list, create, delete]
- apiGroups: ['']
  resources: [configmaps]
  verbs: [get, list, create, update, delete]
{{- end }}
