image:
  # No image is published. docs/install.md says how to build and push one.
  repository: rollkeeper
  # The chart's appVersion if empty.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# One replica leads, and all of them run workflows.
replicas: 1
# Names the task queue. Clusters that share a Temporal namespace need different names.
cluster: default
# Limits the worker, and its rights to pods and config, to these namespaces. All of them if empty.
namespaces: []
# Makes the release's namespace, at the restricted Pod Security level. For `helm template`.
createNamespace: false
# Leaves out the pods' user and group ids, for a platform that assigns them, as OpenShift does.
assignedUserIds: false

# Restarts for changes to Secrets too. Grants the right to read them.
watchSecrets: false

# Restarts for rotations by the Secrets Store CSI driver. Grants no right to read a secret's value.
watchCsiSecrets: false

rollback:
  # Grants the right to create, patch and delete ConfigMaps, for snapshots and undos. An AutoApplyConfig or an
  # annotation switches rollback on.
  enabled: false
  # The same for Secrets. It needs watchSecrets.
  secrets: false

versionedConfig:
  # Serves the webhook that gives new pods immutable copies of their ConfigMaps, in the namespaces with the label
  # autoapply.io/versioned-config=true. Grants the rights of rollback.enabled, and that to write its own registration.
  enabled: false

reportHealth:
  # Writes on each ConfigMap in use whether it runs, for Argo CD and Flux. Grants the right to patch ConfigMaps.
  enabled: false
  # Set this as you switch that off. It keeps the right, so that the worker can take its verdicts off again.
  cleanUp: false

userRoles:
  # Adds to the roles view, edit and admin, so that teams can follow and steer their rollouts with a kubeconfig alone.
  enabled: true
  # The groups that may read the policy, without its webhooks. plan, explain and wait need that. Whoever has the role
  # edit or admin in a namespace reads it as a service account there.
  policyReaders: ['system:serviceaccounts']
  # Lets system:authenticated read it, which policyReaders cannot. On GKE, that is anyone with a Google account.
  publicPolicy: false

nodeRefresh:
  # Grants the rights to cordon nodes, to delete Karpenter's NodeClaims, and to annotate NodePools and Giant Swarm's resources.
  enabled: false
  # A termination lifecycle hook to drain behind. A group that lacks it gets one for the time of a refresh.
  drainHook: ''
  # KEY=VALUE. In the groups with this tag, nodes are drained behind that hook at any time, scale-ins too.
  drainTag: ''
  # NAMESPACE/NAME of each credentialSecret of an AWSCluster. Grants the right to read just those.
  credentialSecrets: []

manifestApply:
  # Grants the right to keep stages and inventories in the release's namespace.
  enabled: false
  # NAMESPACE/NAME of each account that `apply --service-account` may name. Grants the right to
  # impersonate it, and to keep stages (Secrets) and inventories (ConfigMaps) in its namespace.
  serviceAccounts: []
  # A ClusterRole for the worker itself, which is what an apply without --service-account runs as.
  clusterRole: ''

temporal:
  # HOST:PORT of a Temporal cluster or of Temporal Cloud. If empty, a single-node server is installed.
  address: ''
  namespace: default
  # The next three are mounted as files, and the worker takes up a change to them without a restart.
  # A Secret with the key `key`.
  apiKeySecret: ''
  # A Secret with tls.crt and tls.key, for mutual TLS.
  clientCertSecret: ''
  # A Secret with ca.crt, for a server whose certificate is not publicly trusted.
  caSecret: ''
  serverName: ''
  # Where people reach the Temporal UI, for the links in notifications.
  uiUrl: ''
  bundled:
    # With another tag, the pod first moves its database to that version's schema.
    image: temporalio/temporal:1.7.0
    # How long it keeps the workflows that have ended.
    retention: 30d
    # The oldest of those go sooner, once they take three quarters of this. A claim that exists only grows, if its class can.
    storage: 2Gi
    # The cluster's default if empty. With neither, the bundled Temporal stays Pending. A claim keeps its class.
    storageClassName: ''
    resources:
      requests: { cpu: 100m, memory: 384Mi }
      limits: { memory: 1536Mi }

prometheus:
  # Where checks are read from, such as http://prometheus-operated.monitoring.svc:9090.
  url: ''
  # The tenant in Mimir or Cortex, which is sent as X-Scope-OrgID.
  tenant: ''
  # Set at most one of the next three. A change to a Secret needs no restart.
  # A Secret with a bearer token in the key `token`.
  tokenSecret: ''
  # A Secret with the keys `username` and `password`.
  basicAuthSecret: ''
  # The region of an Amazon Managed Service for Prometheus. Queries are signed as the worker's AWS identity.
  sigv4Region: ''
  # A Secret with ca.crt.
  caSecret: ''
  # Lets a check in an annotation read other namespaces with that tenant or those credentials.
  trustAnnotations: false

# docs/performance.md has the figures behind these.
resources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 1Gi }

# Installs the alerts and a PodMonitor, for the Prometheus Operator.
prometheusOperator: false
# Labels for both. kube-prometheus-stack picks up only those with its own, such as { release: kube-prometheus-stack }.
prometheusOperatorLabels: {}
# Such as eks.amazonaws.com/role-arn.
serviceAccountAnnotations: {}
# More rules for the worker's ClusterRole, such as the right to get a custom controller's resources.
extraRules: []
extraArgs: []
# Such as HTTPS_PROXY and NO_PROXY.
extraEnv: []
nodeSelector: {}
tolerations: []
