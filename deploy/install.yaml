# Generated from deploy/chart by `npm run manifest`.
---
# Source: rollkeeper/crds/autoapplyconfigs.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: autoapplyconfigs.autoapply.io
spec:
  group: autoapply.io
  scope: Cluster
  names:
    kind: AutoApplyConfig
    listKind: AutoApplyConfigList
    plural: autoapplyconfigs
    singular: autoapplyconfig
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Valid, type: string, jsonPath: '.status.conditions[?(@.type=="Valid")].status' }
        - { name: Yolo, type: boolean, jsonPath: .spec.yoloMode }
        - { name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Valid")].message' }
      schema:
        openAPIV3Schema:
          description: Policy for restarts. All objects of this kind apply together.
          type: object
          properties:
            spec:
              type: object
              properties:
                excludePods:
                  description: Pods that are never restarted, as unanchored Go regexes on the pod's name.
                  type: array
                  items: { type: string }
                excludeNamespaces:
                  description: Namespaces whose pods are never restarted.
                  type: array
                  items: { type: string }
                yoloMode:
                  description: Delete all stale pods at once, past batches, health checks and budgets.
                  type: boolean
                mode:
                  description: OptIn manages only annotated workloads. The default, OptOut, manages all.
                  type: string
                  enum: [OptOut, OptIn]
                canary:
                  description: Try each change on one pod before any other is replaced.
                  type: boolean
                canarySoak:
                  description: How long the canary must stay available, such as 5m. The default is 0.
                  type: string
                maxConcurrentRollouts:
                  description: How many workloads may be disrupted at once. The default is 50, and 0 is no limit.
                  type: integer
                  minimum: 0
                windows:
                  description: When automatic restarts and node refreshes may begin. With none, at any time.
                  type: array
                  items:
                    type: object
                    required: [cron, duration]
                    properties:
                      cron: { type: string, description: When the window opens. }
                      duration: { type: string, description: How long it stays open. }
                      timeZone: { type: string, description: An IANA name. The default is UTC. }
                webhook:
                  description: Hears of halted, long blocked, flapping and finished rollouts.
                  type: object
                  required: [secretName]
                  properties:
                    secretName: { type: string, description: The Secret in Rollkeeper's namespace that holds the URL. }
                    key: { type: string, description: The default is url. }
                    format: { type: string, enum: [json, slack] }
                    events: { type: array, items: { type: string, enum: [halted, blocked, flapping, finished] } }
                    blockedAfter: { type: string, description: How long a block must last. The default is 10m. }
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer }
                      lastTransitionTime: { type: string, format: date-time }
---
# Source: rollkeeper/crds/confighistories.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: confighistories.autoapply.io
spec:
  group: autoapply.io
  scope: Namespaced
  names:
    kind: ConfigHistory
    listKind: ConfigHistoryList
    plural: confighistories
    singular: confighistory
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Source, type: string, jsonPath: .spec.source }
        - { name: Changes, type: integer, jsonPath: .spec.changes }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Digests of one ConfigMap or Secret, and the pods that started on earlier content. Written by Rollkeeper.
          type: object
          properties:
            spec:
              type: object
              required: [source, format, keyId]
              properties:
                source:
                  description: configmap/NAME or secret/NAME.
                  type: string
                format:
                  description: The version of the digests.
                  type: integer
                keyId:
                  description: Names the key that the digests were made with.
                  type: string
                content:
                  description: The digest of each key. Absent while the source does not exist.
                  type: object
                  additionalProperties: { type: string }
                pins:
                  type: array
                  items:
                    type: object
                    properties:
                      pods:
                        description: The UIDs of pods that started on an earlier revision.
                        type: array
                        items: { type: string }
                      keys:
                        description: The keys that differed in that revision, with their digests then.
                        type: object
                        additionalProperties: { type: string }
                changes:
                  description: How many changes have been recorded.
                  type: integer
                unordered:
                  description: The keys of the last change, digested with their lines sorted.
                  type: object
                  additionalProperties: { type: string }
                reordered:
                  description: Whether the last change did no more than shuffle lines.
                  type: boolean
                trial:
                  description: How far a change has been tried on canaries.
                  type: object
                  required: [change]
                  properties:
                    change: { type: integer, description: Which change it is of. }
                    proven: { type: array, items: { type: string }, description: The keys that a canary has run on. }
                    passed: { type: boolean }
                    canary:
                      type: object
                      properties:
                        apiVersion: { type: string }
                        kind: { type: string }
                        name: { type: string }
                        pod: { type: string, description: The UID of the pod that may be replaced. }
                        pods: { type: integer, description: How many pods the workload had. }
                        keys: { type: array, items: { type: string } }
                        triedAt: { type: string, format: date-time }
                        failure: { type: string }
---
# Source: rollkeeper/crds/restartrecords.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: restartrecords.autoapply.io
spec:
  group: autoapply.io
  scope: Namespaced
  names:
    kind: RestartRecord
    listKind: RestartRecordList
    plural: restartrecords
    singular: restartrecord
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Reason, type: string, jsonPath: .status.reason }
        - { name: Since, type: date, jsonPath: .status.since }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
      schema:
        openAPIV3Schema:
          description: What must outlast the workflows that restart one workload. Written by Rollkeeper.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [workload]
              properties:
                workload:
                  type: object
                  required: [apiVersion, kind, name]
                  properties:
                    apiVersion: { type: string }
                    kind: { type: string }
                    name: { type: string }
                    uid: { type: string }
                active:
                  description: Pods have been disrupted, and their replacements have not yet been seen healthy.
                  type: boolean
                desired:
                  description: How many pods there were before that.
                  type: integer
                request:
                  description: The last restart asked for by hand, with the UIDs of the pods that ran then.
                  type: object
                  required: [id]
                  properties:
                    id: { type: string }
                    pods: { type: array, items: { type: string } }
                cancelled:
                  description: The revision whose rollout was cancelled.
                  type: string
                stamp:
                  description: What the rollout strategy last wrote to the pod template.
                  type: object
                  required: [revision]
                  properties:
                    revision: { type: string }
                    value: { type: string }
                rollouts:
                  description: The latest revisions that restarted pods.
                  type: array
                  items:
                    type: object
                    required: [revision, at]
                    properties:
                      revision: { type: string }
                      at: { type: string, format: date-time }
                damping:
                  description: Set while the config is flapping.
                  type: object
                  required: [doublings, revision, at]
                  properties:
                    doublings: { type: integer }
                    revision: { type: string }
                    at: { type: string, format: date-time }
            status:
              type: object
              properties:
                phase: { type: string }
                reason: { type: string }
                message: { type: string }
                revision: { type: string }
                since: { type: string, format: date-time }
---
# Source: rollkeeper/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: "rollkeeper-system"
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: rollkeeper/templates/temporal.yaml
# Whoever reaches Temporal can restart any workload.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollkeeper-temporal
  namespace: "rollkeeper-system"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: rollkeeper
      app.kubernetes.io/component: temporal
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: rollkeeper
              app.kubernetes.io/component: worker
      ports:
        - port: 7233
---
# Source: rollkeeper/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollkeeper
  namespace: "rollkeeper-system"
---
# Source: rollkeeper/templates/temporal.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rollkeeper-temporal
  namespace: "rollkeeper-system"
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: "2Gi" }
---
# Source: rollkeeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollkeeper-cluster
rules:
  - apiGroups: ['']
    resources: [namespaces, nodes]
    verbs: [get, list, watch]
  - apiGroups: [autoapply.io]
    resources: [autoapplyconfigs]
    verbs: [get, list, watch]
  - apiGroups: [autoapply.io]
    resources: [autoapplyconfigs/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
---
# Source: rollkeeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollkeeper-workloads
rules:
  - apiGroups: ['']
    resources: [pods, configmaps]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [replicationcontrollers]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [pods/eviction]
    verbs: [create]
  # For yolo.
  - apiGroups: ['']
    resources: [pods]
    verbs: [delete]
  # For the rollout strategy.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [patch]
  - apiGroups: [autoapply.io]
    resources: [confighistories, restartrecords]
    verbs: [get, list, watch, create, update, delete]
---
# Source: rollkeeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollkeeper-cluster
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "rollkeeper-cluster" }
subjects:
  - { kind: ServiceAccount, name: rollkeeper, namespace: "rollkeeper-system" }
---
# Source: rollkeeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollkeeper-workloads
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "rollkeeper-workloads" }
subjects:
  - { kind: ServiceAccount, name: rollkeeper, namespace: "rollkeeper-system" }
---
# Source: rollkeeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollkeeper
  namespace: "rollkeeper-system"
rules:
  # The digest key, and the URLs of webhooks.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
# Source: rollkeeper/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollkeeper
  namespace: "rollkeeper-system"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: "rollkeeper" }
subjects:
  - { kind: ServiceAccount, name: rollkeeper, namespace: "rollkeeper-system" }
---
# Source: rollkeeper/templates/temporal.yaml
apiVersion: v1
kind: Service
metadata:
  name: rollkeeper-temporal
  namespace: "rollkeeper-system"
spec:
  selector:
    app.kubernetes.io/name: rollkeeper
    app.kubernetes.io/component: temporal
  ports:
    - { name: grpc, port: 7233, targetPort: grpc }
---
# Source: rollkeeper/templates/temporal.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollkeeper-temporal
  namespace: "rollkeeper-system"
  labels:
    app.kubernetes.io/name: rollkeeper
    app.kubernetes.io/component: temporal
spec:
  # Its SQLite file takes one writer.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      app.kubernetes.io/name: rollkeeper
      app.kubernetes.io/component: temporal
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rollkeeper
        app.kubernetes.io/component: temporal
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: temporal
          image: "temporalio/temporal:1.7.0"
          args:
            - server
            - start-dev
            - --ip=0.0.0.0
            - --port=7233
            # The UI has no login, so only kubectl port-forward reaches it.
            - --ui-ip=127.0.0.1
            - --ui-port=8233
            - "--namespace=default"
            - --db-filename=/data/temporal.db
            - --sqlite-pragma=journal_mode=WAL
            - --dynamic-config-value=history.timerProcessorMaxTimeShift="10ms"
            - --log-level=warn
          env:
            - { name: HOME, value: /tmp }
          ports:
            - { name: grpc, containerPort: 7233 }
          readinessProbe:
            tcpSocket: { port: grpc }
          resources:
            limits:
              memory: 1536Mi
            requests:
              cpu: 100m
              memory: 384Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: rollkeeper-temporal } }
        - { name: tmp, emptyDir: {} }
---
# Source: rollkeeper/templates/worker.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollkeeper
  namespace: "rollkeeper-system"
  labels:
    app.kubernetes.io/name: rollkeeper
    app.kubernetes.io/component: worker
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rollkeeper
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rollkeeper
        app.kubernetes.io/component: worker
    spec:
      serviceAccountName: rollkeeper
      # Kubernetes would set ROLLKEEPER_* variables for the Services here, and those are flags to the worker.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rollkeeper
              app.kubernetes.io/component: worker
      containers:
        - name: worker
          image: "rollkeeper:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - worker
            # Even a single replica overlaps with its successor during an update.
            - --leader-elect
          # As variables, these also reach a command that is run with kubectl exec.
          env:
            - { name: ROLLKEEPER_CLUSTER, value: "default" }
            - { name: ROLLKEEPER_SYSTEM_NAMESPACE, value: "rollkeeper-system" }
            - { name: TEMPORAL_ADDRESS, value: "rollkeeper-temporal:7233" }
            - { name: TEMPORAL_NAMESPACE, value: "default" }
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
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
