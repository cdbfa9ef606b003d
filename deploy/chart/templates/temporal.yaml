{{- if not .Values.temporal.address }}
{{- $bundled := .Values.temporal.bundled }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rollkeeper-temporal
  namespace: {{ quote .Release.Namespace }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $bundled.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote $bundled.storage }} }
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
