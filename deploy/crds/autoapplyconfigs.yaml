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
