apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stagedchanges.autoapply.io
spec:
  group: autoapply.io
  scope: Cluster
  names:
    kind: StagedChange
    listKind: StagedChangeList
    plural: stagedchanges
    singular: stagedchange
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Source, type: string, jsonPath: .spec.source }
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Reason, type: string, jsonPath: .status.reason }
        - { name: Done, type: integer, jsonPath: .status.progress.done }
        - { name: Namespaces, type: integer, jsonPath: .status.progress.total }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: One edit on its way through the stages. Written by Rollkeeper. Times are in milliseconds since 1970.
          type: object
          properties:
            spec:
              type: object
              required: [source, keys]
              properties:
                source: { type: string, description: 'The name that the sources share, such as configmap/app.' }
                keys:
                  description: The changed keys, with the digests of their new values.
                  type: array
                  items:
                    type: object
                    required: [key, digest]
                    properties:
                      key: { type: string }
                      digest: { type: string }
                paused: { type: boolean }
                cancelled: { type: boolean }
                skipped:
                  description: The namespaces that it neither waits for nor fails with.
                  type: array
                  items: { type: string }
                requests:
                  description: What people have lately asked of it.
                  type: array
                  items:
                    type: object
                    required: [control, at]
                    properties:
                      control: { type: string, enum: [pause, resume, cancel, skip] }
                      namespace: { type: string }
                      by: { type: string }
                      reason: { type: string }
                      at: { type: string, format: date-time }
                released: { type: string, description: The last stage that may roll out. The default is the first. }
                failure:
                  description: The first failure, which holds every namespace.
                  type: object
                  required: [stage, namespace, workload, message, at]
                  properties:
                    stage: { type: string }
                    namespace: { type: string }
                    workload: { type: string }
                    message: { type: string }
                    at: { type: integer }
                resumedAt: { type: integer, description: An undo from before this time is not held against it. }
                joined:
                  description: The namespaces that have had the edit.
                  type: array
                  items: { type: string }
                joinedAt: { type: integer, description: When the last of them got it. }
                told: { type: string, description: What the webhooks were last told of. }
            status:
              type: object
              properties:
                phase: { type: string }
                reason: { type: string }
                message: { type: string }
                until: { type: string, format: date-time, description: When a wait will end by itself. }
                startedAt: { type: string, format: date-time }
                since: { type: string, format: date-time, description: When this phase began. }
                progress:
                  description: In namespaces.
                  type: object
                  properties:
                    done: { type: integer }
                    total: { type: integer }
                causes:
                  description: The edit. Never a value.
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                stages:
                  description: The phase and the progress of each.
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                workloads:
                  description: The most urgent.
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
