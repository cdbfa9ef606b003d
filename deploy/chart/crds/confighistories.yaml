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
        - { name: Withdrawn, type: integer, jsonPath: .spec.versions.withdrawal.revision }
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
                  description: configmap/NAME, secret/NAME or secretproviderclass/NAME.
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
                sourceVersion:
                  description: The source's resourceVersion when it was last seen to have that content.
                  type: string
                writer:
                  description: The field manager that made the last change.
                  type: string
                operator:
                  description: The operator that owns the source, by its API group.
                  type: string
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
                mounts:
                  description: Of a SecretProviderClass, digests of the versions that each pod was last seen to mount.
                  type: array
                  items:
                    type: object
                    properties:
                      pods: { type: array, items: { type: string } }
                      keys: { type: object, additionalProperties: { type: string } }
                edits:
                  description: The last change of each key, by which a container's restart is dated.
                  type: array
                  items:
                    type: object
                    required: [key, at, was]
                    properties:
                      key: { type: string }
                      at: { type: string, format: date-time }
                      change: { type: integer, description: The number of that change. }
                      was: { type: string, description: The digest until then. }
                      since: { type: string, format: date-time, description: When the key got that digest. }
                      writer: { type: string, description: The field manager that made it. }
                changes:
                  description: How many changes have been recorded.
                  type: integer
                unordered:
                  description: The keys of the last change, digested with their lines sorted.
                  type: object
                  additionalProperties: { type: string }
                immutable:
                  description: The source was immutable when it was last seen.
                  type: boolean
                replacedAt:
                  description: When an immutable source was deleted or made anew, in milliseconds since 1970.
                  type: integer
                reordered:
                  description: Whether the last change did no more than shuffle lines.
                  type: boolean
                requests:
                  description: What people have asked of the whole change. Times are in milliseconds since 1970.
                  type: array
                  items:
                    type: object
                    required: [control, at]
                    properties:
                      control: { type: string }
                      gate: { type: string }
                      by: { type: string }
                      reason: { type: string }
                      overrideFreeze: { type: boolean }
                      at: { type: integer }
                      id: { type: string }
                      covers:
                        description: By source, the number of the last change that the person could see.
                        type: object
                        additionalProperties: { type: integer }
                      seen:
                        description: What version 0.2.0 stored in place of covers.
                        type: object
                        properties:
                          changes: { type: integer }
                          changedAt: { type: integer }
                revisionLog:
                  description: The last few revisions, while rollback is on. Times are in milliseconds since 1970.
                  type: object
                  properties:
                    revisions:
                      type: array
                      items:
                        type: object
                        required: [number, digest, at, verdict]
                        properties:
                          number: { type: integer }
                          digest: { type: string, description: Ends the name of its snapshot. }
                          at: { type: integer }
                          writer: { type: string }
                          keys: { type: array, items: { type: string }, description: The first few that it changed. }
                          verdict: { type: string, enum: [Pending, Good, Failed, Undone, KnownBad] }
                          note: { type: string }
                          snapshotUid: { type: string }
                          failure:
                            type: object
                            properties:
                              workload: { type: string, description: Whose pods failed on it. }
                              together:
                                description: What the sources that were blamed with it held.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    source: { type: string }
                                    digest: { type: string }
                              cleared:
                                { type: boolean, description: The pods have shown since that it was not at fault. }
                    unprovenSince: { type: integer, description: When the last good content was left. }
                    linkedKeys:
                      description: The keys that edits since then have changed together.
                      type: array
                      items: { type: array, items: { type: string } }
                    downBefore:
                      description: The UIDs of the pods that were down before the change.
                      type: array
                      items:
                        type: object
                        properties:
                          workload: { type: string }
                          pods: { type: array, items: { type: string } }
                    undoDue: { type: boolean }
                    seal: { type: string, description: A worker discards a log that it has not sealed. }
                versions:
                  description: With versioned config, the snapshots that pods read, and which each pod template is given.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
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
