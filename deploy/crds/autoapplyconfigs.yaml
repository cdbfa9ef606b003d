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
