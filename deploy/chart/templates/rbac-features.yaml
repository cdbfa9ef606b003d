{{- include "rollkeeper.defaults" . }}
{{- if .Values.nodeRefresh.enabled }}
{{- range .Values.nodeRefresh.credentialSecrets }}
{{- $name := print $.Release.Name "-reads-" (base .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote (dir .) }}
rules:
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [{{ quote (base .) }}]
    verbs: [get]
{{ include "rollkeeper.binding" (dict "root" $ "kind" "Role" "name" $name "namespace" (dir .)) }}
{{- end }}
{{- end }}

{{- if .Values.manifestApply.enabled }}
{{- range .Values.manifestApply.serviceAccounts }}
{{- $name := print $.Release.Name "-applies-as-" (base .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote (dir .) }}
rules:
  - apiGroups: ['']
    resources: [serviceaccounts]
    resourceNames: [{{ quote (base .) }}]
    verbs: [impersonate]
  {{- include "rollkeeper.stagingRules" . | nindent 2 }}
{{ include "rollkeeper.binding" (dict "root" $ "kind" "Role" "name" $name "namespace" (dir .)) }}
{{- end }}
{{- with .Values.manifestApply.clusterRole }}
{{- /* A binding's role is immutable, so each role has a binding of its own name. */}}
{{ include "rollkeeper.binding" (dict "root" $ "kind" "ClusterRole" "name" (print $.Release.Name "-applies-" .) "role" .) }}
{{- end }}
{{- end }}
