{{- include "rollkeeper.defaults" . }}
{{- if .Values.versionedConfig.enabled }}
{{- $registration := print "rollkeeper." .Release.Namespace }}
{{- $name := print .Release.Name "-webhook" }}
# The worker writes its webhooks. It is here so that it goes with the release, and empty so that no upgrade conflicts.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ quote $registration }}
---
apiVersion: v1
kind: Service
metadata:
  name: rollkeeper-webhook
  namespace: {{ quote .Release.Namespace }}
spec:
  selector: {{- include "rollkeeper.labels" "worker" | nindent 4 }}
  ports:
    - { name: https, port: 443, targetPort: webhook }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  # With a name, `create` allows only a server-side apply of that object.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ quote $registration }}]
    verbs: [get, create, patch]
{{ include "rollkeeper.binding" (dict "root" $ "kind" "ClusterRole" "name" $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
rules:
  # To renew the certificate.
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [rollkeeper-webhook-tls]
    verbs: [patch]
{{ include "rollkeeper.binding" (dict "root" $ "kind" "Role" "name" $name "namespace" .Release.Namespace) }}
{{- end }}
