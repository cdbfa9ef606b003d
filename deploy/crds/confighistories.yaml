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
