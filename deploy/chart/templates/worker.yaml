{{- $temporal := .Values.temporal }}
{{- if and .Values.namespaces .Values.nodeRefresh.drainHook }}
{{- fail "nodeRefresh.drainHook needs the pods of all namespaces, so it cannot be set beside namespaces" }}
{{- end }}
{{- if and (not $temporal.address) (or $temporal.apiKeySecret $temporal.clientCertSecret $temporal.caSecret $temporal.serverName) }}
{{- fail "the bundled Temporal has no TLS: set temporal.address too" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollkeeper
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "rollkeeper.labels" "worker" | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "rollkeeper.labels" "worker" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rollkeeper.labels" "worker" | nindent 8 }}
    spec:
      serviceAccountName: rollkeeper
      # Kubernetes would set ROLLKEEPER_* variables for the Services here, and those are flags to the worker.
      enableServiceLinks: false
      securityContext: {{- include "rollkeeper.podSecurity" . | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "rollkeeper.labels" "worker" | nindent 14 }}
      containers:
        - name: worker
          image: {{ quote (print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion)) }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - worker
            # Even a single replica overlaps with its successor during an update.
            - --leader-elect
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- if .Values.watchSecrets }}
            - --watch-secrets
            {{- end }}
            {{- if .Values.nodeRefresh.enabled }}
            - --node-refresh
            {{- end }}
            {{- with .Values.nodeRefresh.drainHook }}
            - {{ quote (print "--drain-hook=" .) }}
            {{- end }}
            {{- if .Values.manifestApply.enabled }}
            - --manifest-apply
            {{- end }}
            {{- with $temporal.uiUrl }}
            - {{ quote (print "--temporal-ui-url=" .) }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          # As variables, these also reach a command that is run with kubectl exec.
          env:
            - { name: ROLLKEEPER_CLUSTER, value: {{ quote .Values.cluster }} }
            - { name: ROLLKEEPER_SYSTEM_NAMESPACE, value: {{ quote .Release.Namespace }} }
            - { name: TEMPORAL_ADDRESS, value: {{ quote ($temporal.address | default "rollkeeper-temporal:7233") }} }
            - { name: TEMPORAL_NAMESPACE, value: {{ quote $temporal.namespace }} }
            {{- with $temporal.serverName }}
            - { name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }} }
            {{- end }}
            {{- range list
              (list "API_KEY" $temporal.apiKeySecret "key")
              (list "TLS_CLIENT_CERT_DATA" $temporal.clientCertSecret "tls.crt")
              (list "TLS_CLIENT_KEY_DATA" $temporal.clientCertSecret "tls.key")
              (list "TLS_SERVER_CA_CERT_DATA" $temporal.caSecret "ca.crt") }}
            {{- if index . 1 }}
            - name: TEMPORAL_{{ index . 0 }}
              valueFrom:
                secretKeyRef: { name: {{ quote (index . 1) }}, key: {{ quote (index . 2) }} }
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: probes, containerPort: 8081 }
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: probes }
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "rollkeeper.containerSecurity" . | nindent 12 }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollkeeper
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "rollkeeper.labels" "worker" | nindent 6 }}
{{- end }}
