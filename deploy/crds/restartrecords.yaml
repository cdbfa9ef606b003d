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
