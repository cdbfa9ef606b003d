{{- include "rollkeeper.defaults" . }}
{{- if not .Values.temporal.address }}
{{- $bundled := .Values.temporal.bundled }}
{{- $claim := include "rollkeeper.claim" . | fromYaml }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rollkeeper-temporal
  namespace: {{ quote .Release.Namespace }}
  # It holds the only record of applies and node refreshes.
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  {{- with $claim.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote $claim.storage }} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollkeeper-temporal
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "rollkeeper.labels" "temporal" | nindent 4 }}
spec:
  # Its SQLite file takes one writer.
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "rollkeeper.labels" "temporal" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rollkeeper.labels" "temporal" | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- include "rollkeeper.podSecurity" . | nindent 8 }}
      {{- /* Every release so far has made its database with this version. */}}
      {{- if not (regexMatch ":1\\.7\\.0(@|$)" $bundled.image) }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      # The server never changes the schema of its file. The worker's image does, and needs the server to learn it.
      initContainers:
        - name: copy-server
          image: {{ quote $bundled.image }}
          command: [cp, /usr/local/bin/temporal, /tmp/temporal]
          resources: {{- toYaml $bundled.resources | nindent 12 }}
          securityContext: {{- include "rollkeeper.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
        - name: upgrade-database
          image: {{ include "rollkeeper.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/node, /app/dist/worker/dev-server/upgrade-main.js, /data]
          env:
            - { name: PATH, value: /tmp }
            - { name: HOME, value: /tmp }
            - { name: USER, value: temporal }
          resources: {{- toYaml $bundled.resources | nindent 12 }}
          securityContext: {{- include "rollkeeper.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      {{- end }}
      containers:
        - name: temporal
          image: {{ quote $bundled.image }}
          args:
            - server
            - start-dev
            - --ip=0.0.0.0
            - --port=7233
            # The UI has no login, so only kubectl port-forward reaches it.
            - --ui-ip=127.0.0.1
            - --ui-port=8233
            - {{ quote (print "--namespace=" .Values.temporal.namespace) }}
            - --db-filename=/data/temporal.db
            - --sqlite-pragma=journal_mode=WAL
            - --dynamic-config-value=history.timerProcessorMaxTimeShift="10ms"
            - --dynamic-config-value=history.timerProcessorMaxPollInterval="15s"
            - --dynamic-config-value=history.transferProcessorMaxPollInterval="15s"
            - --dynamic-config-value=matching.numTaskqueueWritePartitions=1
            - --log-level=warn
          env:
            - { name: HOME, value: /tmp }
            # Without it, the server does not start under a user id that /etc/passwd lacks.
            - { name: USER, value: temporal }
          ports:
            - { name: grpc, containerPort: 7233 }
          readinessProbe:
            tcpSocket: { port: grpc }
          resources: {{- toYaml $bundled.resources | nindent 12 }}
          securityContext: {{- include "rollkeeper.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: rollkeeper-temporal } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: rollkeeper-temporal
  namespace: {{ quote .Release.Namespace }}
spec:
  selector: {{- include "rollkeeper.labels" "temporal" | nindent 4 }}
  ports:
    - { name: grpc, port: 7233, targetPort: grpc }
---
# Whoever reaches Temporal can restart any workload.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollkeeper-temporal
  namespace: {{ quote .Release.Namespace }}
spec:
  podSelector:
    matchLabels: {{- include "rollkeeper.labels" "temporal" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "rollkeeper.labels" "worker" | nindent 14 }}
      ports:
        - port: 7233
{{- end }}
