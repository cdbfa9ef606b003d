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
                excludeSelector:
                  description: Workloads whose pods are never restarted, by the workload's own labels.
                  type: object
                  properties:
                    matchLabels: { type: object, additionalProperties: { type: string } }
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string }
                          operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                          values: { type: array, items: { type: string } }
                ignoreSources:
                  description: Sources whose changes restart nothing, for the workloads that each entry selects.
                  type: array
                  items:
                    type: object
                    required: [sources]
                    properties:
                      sources:
                        description: Names or patterns, such as configmap/dashboard-*.
                        type: array
                        items: { type: string }
                      selector:
                        description: On the labels of workloads. The default is all of them.
                        type: object
                        properties:
                          matchLabels: { type: object, additionalProperties: { type: string } }
                          matchExpressions:
                            type: array
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: { type: string }
                                operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                                values: { type: array, items: { type: string } }
                volumeUpdates:
                  description: Ignore restarts only for variables and subPath mounts. The default is Restart.
                  type: string
                  enum: [Restart, Ignore]
                yoloMode:
                  description: Delete all stale pods at once, past batches, health checks and budgets.
                  type: boolean
                mode:
                  description: OptIn manages only annotated workloads. The default, OptOut, manages all.
                  type: string
                  enum: [OptOut, OptIn]
                strategy:
                  description: The strategy of workloads that have no autoapply.io/strategy.
                  type: string
                  enum: [auto, evict, rollout, surge]
                maxUnavailable:
                  description: In place of the half, for workloads that have no autoapply.io/max-unavailable. Such as 1 or 25%.
                  x-kubernetes-int-or-string: true
                canary:
                  description: Try each change on one extra pod before any is replaced. The default is true.
                  type: boolean
                canarySoak:
                  description: How long the canary must stay available, such as 5m. The default is 0.
                  type: string
                bake:
                  description: How long a workload is watched after its last pod, such as 10m. The default is 0.
                  type: string
                rollback:
                  description: Manual keeps snapshots of sources, and Auto also undoes a change that fails. The default is Off.
                  # kubectl reads an unquoted Off as false.
                  x-kubernetes-preserve-unknown-fields: true
                  enum: ['Off', Manual, Auto, false]
                checks:
                  description: PromQL queries that must stay within bounds on every batch, and through a bake.
                  type: array
                  maxItems: 20
                  items:
                    type: object
                    required: [name, query]
                    properties:
                      name: { type: string }
                      query: { type: string, description: '$namespace, $workload and $pods are filled in.' }
                      min: { type: number }
                      max: { type: number }
                      interval: { type: string, description: The time between readings. The default is 30s. }
                      failureLimit:
                        description: How many readings out of bounds halt the rollout. The default is 3.
                        type: integer
                        minimum: 1
                        maximum: 100
                      namespaces:
                        description: It applies only in these. The default is all.
                        type: array
                        items: { type: string }
                      selector:
                        description: On the labels of workloads. The default is all of them.
                        type: object
                        properties:
                          matchLabels: { type: object, additionalProperties: { type: string } }
                          matchExpressions:
                            type: array
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: { type: string }
                                operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                                values: { type: array, items: { type: string } }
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
                freezes:
                  description: When no restart, node refresh or apply may begin, not by hand either.
                  type: array
                  items:
                    type: object
                    required: [until]
                    properties:
                      from: { type: string, format: date-time, description: The default is now. }
                      until: { type: string, format: date-time }
                      reason: { type: string }
                stages:
                  description: The same edit in several namespaces goes through these in order. A namespace is in the first that selects it.
                  type: array
                  maxItems: 20
                  items:
                    type: object
                    required: [name, namespaceSelector]
                    properties:
                      name: { type: string }
                      namespaceSelector:
                        description: On the labels of namespaces. An empty one selects all.
                        type: object
                        properties:
                          matchLabels: { type: object, additionalProperties: { type: string } }
                          matchExpressions:
                            type: array
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: { type: string }
                                operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                                values: { type: array, items: { type: string } }
                      bake:
                        description: How long its workloads are watched before the next stage begins. The default is 0.
                        type: string
                stageWait:
                  description: How long an edit waits for earlier stages that have not got it. The default is 1m.
                  type: string
                enforce:
                  description: The fields that annotations may only make stricter.
                  type: array
                  items:
                    type: string
                    enum: [canary, canarySoak, bake, checks, rollback, strategy, maxUnavailable, windows]
                webhook:
                  description: Hears of halted, long blocked, flapping and finished rollouts, and of undone changes.
                  type: object
                  required: [secretName]
                  properties:
                    secretName: { type: string, description: The Secret in Rollkeeper's namespace that holds the URL. }
                    key: { type: string, description: The default is url. }
                    format: { type: string, enum: [json, slack] }
                    events:
                      { type: array, items: { type: string, enum: [halted, blocked, flapping, finished, undone] } }
                    namespaces:
                      description: It hears only of rollouts in these. The default is all.
                      type: array
                      items: { type: string, minLength: 1 }
                    blockedAfter: { type: string, description: How long a block must last. The default is 10m. }
            status:
              type: object
              # Or kstatus would call an object current that no worker has seen.
              default: { observedGeneration: -1 }
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: { type: integer }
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
