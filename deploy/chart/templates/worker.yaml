{{- include "rollkeeper.defaults" . }}
{{- $temporal := .Values.temporal }}
{{- $versioned := .Values.versionedConfig.enabled }}
{{- if and .Values.namespaces .Values.nodeRefresh.drainHook }}
{{- fail "nodeRefresh.drainHook needs the pods of all namespaces, so it cannot be set beside namespaces" }}
{{- end }}
{{- if and .Values.nodeRefresh.drainTag (not (and .Values.nodeRefresh.enabled .Values.nodeRefresh.drainHook)) }}
{{- fail "nodeRefresh.drainTag needs nodeRefresh.enabled and nodeRefresh.drainHook" }}
{{- end }}
{{- if and (not $temporal.address) (or $temporal.apiKeySecret $temporal.clientCertSecret $temporal.caSecret $temporal.serverName) }}
{{- fail "the bundled Temporal has no TLS: set temporal.address too" }}
{{- end }}
{{- if and .Values.rollback.secrets (not (and .Values.rollback.enabled .Values.watchSecrets)) }}
{{- fail "rollback.secrets needs rollback.enabled and watchSecrets" }}
{{- end }}
{{- if gt (len (compact (list .Values.prometheus.tokenSecret .Values.prometheus.basicAuthSecret .Values.prometheus.sigv4Region))) 1 }}
{{- fail "set only one of prometheus.tokenSecret, prometheus.basicAuthSecret and prometheus.sigv4Region" }}
{{- end }}
{{- $credentials := list }}
{{- range list
  (dict "variable" "API_KEY" "secret" $temporal.apiKeySecret "key" "key")
  (dict "variable" "TLS_CLIENT_CERT" "secret" $temporal.clientCertSecret "key" "tls.crt")
  (dict "variable" "TLS_CLIENT_KEY" "secret" $temporal.clientCertSecret "key" "tls.key")
  (dict "variable" "TLS_SERVER_CA_CERT" "secret" $temporal.caSecret "key" "ca.crt") }}
{{- if .secret }}
{{- $credentials = append $credentials . }}
{{- end }}
{{- end }}
{{- $prometheus := list }}
{{- range list
  (dict "flag" "token" "secret" .Values.prometheus.tokenSecret "key" "token")
  (dict "flag" "username" "secret" .Values.prometheus.basicAuthSecret "key" "username")
  (dict "flag" "password" "secret" .Values.prometheus.basicAuthSecret "key" "password")
  (dict "flag" "ca" "secret" .Values.prometheus.caSecret "key" "ca.crt") }}
{{- if .secret }}
{{- $prometheus = append $prometheus . }}
{{- end }}
{{- end }}
{{- $volumes := dict }}
{{- range $name, $files := dict "temporal" $credentials "prometheus" $prometheus }}
{{- if $files }}
{{- $_ := set $volumes $name $files }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollkeeper
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "rollkeeper.labels" "worker" | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  # The old workers stop first, since they would take up the runs that the new ones start.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 100% }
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
          image: {{ include "rollkeeper.image" . }}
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
            {{- if .Values.rollback.secrets }}
            - --snapshot-secrets
            {{- end }}
            {{- if .Values.watchCsiSecrets }}
            - --watch-csi-secrets
            {{- end }}
            {{- if $versioned }}
            - --versioned-config
            {{- end }}
            {{- if (.Values.reportHealth).enabled }}
            - --report-health
            {{- end }}
            {{- if .Values.nodeRefresh.enabled }}
            - --node-refresh
            {{- end }}
            {{- with .Values.nodeRefresh.drainHook }}
            - {{ quote (print "--drain-hook=" .) }}
            {{- end }}
            {{- with .Values.nodeRefresh.drainTag }}
            - {{ quote (print "--drain-tag=" .) }}
            {{- end }}
            {{- if .Values.manifestApply.enabled }}
            - --manifest-apply
            {{- end }}
            {{- if not $temporal.address }}
            - --temporal-retention={{ $temporal.bundled.retention }}
            - --temporal-storage={{ (include "rollkeeper.claim" . | fromYaml).usable }}
            {{- end }}
            {{- with $temporal.uiUrl }}
            - {{ quote (print "--temporal-ui-url=" .) }}
            {{- end }}
            {{- with .Values.prometheus.url }}
            - {{ quote (print "--prometheus-url=" .) }}
            {{- end }}
            {{- with .Values.prometheus.tenant }}
            - {{ quote (print "--prometheus-tenant=" .) }}
            {{- end }}
            {{- with .Values.prometheus.sigv4Region }}
            - {{ quote (print "--prometheus-sigv4-region=" .) }}
            {{- end }}
            {{- if .Values.prometheus.trustAnnotations }}
            - --prometheus-trust-annotations
            {{- end }}
            {{- range $prometheus }}
            - --prometheus-{{ .flag }}-file=/etc/rollkeeper/prometheus/{{ .key }}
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
            {{- range $credentials }}
            - { name: TEMPORAL_{{ .variable }}_PATH, value: /etc/rollkeeper/temporal/{{ .key }} }
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: probes, containerPort: 8081 }
            {{- if $versioned }}
            - { name: webhook, containerPort: 9443 }
            {{- end }}
          # Loading can be slow on a busy node. This is not /readyz, since a restart does not bring Temporal back.
          startupProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            {{- if $versioned }}
            # /readyz would take every worker out of the webhook's Service while Temporal is away.
            httpGet: { path: /readyz/webhook, port: probes }
            periodSeconds: 2
            {{- else }}
            httpGet: { path: /readyz, port: probes }
            {{- end }}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "rollkeeper.containerSecurity" . | nindent 12 }}
          {{- with $volumes }}
          # The kubelet keeps files up to date, which it does not do for variables or under a subPath.
          volumeMounts:
            {{- range $name, $files := . }}
            - { name: {{ $name }}, mountPath: /etc/rollkeeper/{{ $name }}, readOnly: true }
            {{- end }}
      volumes:
        {{- range $name, $files := . }}
        - name: {{ $name }}
          projected:
            sources:
              {{- range $files }}
              - secret:
                  name: {{ quote .secret }}
                  items: [{ key: {{ .key }}, path: {{ .key }} }]
              {{- end }}
        {{- end }}
          {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollkeeper
  namespace: {{ quote .Release.Namespace }}
spec:
  maxUnavailable: 1
  # No worker is ready while Temporal is away, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "rollkeeper.labels" "worker" | nindent 6 }}
{{- end }}
