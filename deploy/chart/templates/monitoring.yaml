{{- include "rollkeeper.defaults" . }}
{{- if .Values.prometheusOperator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rollkeeper
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.prometheusOperatorLabels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels: {{- include "rollkeeper.labels" "worker" | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      # Or a workload's namespace would be replaced with the worker's.
      honorLabels: true
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rollkeeper
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.prometheusOperatorLabels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
