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
        - { name: Progress, type: string, jsonPath: .status.columns.progress }
        - { name: Cause, type: string, jsonPath: .status.columns.cause }
        - { name: Since, type: date, jsonPath: .status.since }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
      schema:
        openAPIV3Schema:
          description: The state of one workload's rollout, and what people have asked of it. Rollkeeper writes all but pendingRequests.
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
                shortfall:
                  description: How many of them were missing or had no node then. The rollout does not wait for as many.
                  type: integer
                serving:
                  description: How many of them were Ready then.
                  type: integer
                request:
                  description: The last restart asked for by hand, with the UIDs of the pods that ran then.
                  type: object
                  required: [id]
                  properties:
                    id: { type: string }
                    pods: { type: array, items: { type: string } }
                    retries:
                      { type: array, items: { type: string }, description: The known bad revisions to try again. }
                    change: { type: string, description: The source whose consumers were restarted together. }
                pendingRequests:
                  description: Add a request here. The worker takes it up before any further batch, and removes it.
                  type: array
                  maxItems: 20
                  items:
                    type: object
                    required: [control]
                    x-kubernetes-validations:
                      - rule: (self.control == 'skip') == has(self.gate)
                        message: skip needs a gate, and no other request takes one
                      - rule: self.control != 'undo' || (has(self.change) && has(self.to) && has(self.covers))
                        message: undo needs change, to and covers
                    properties:
                      control: { type: string, enum: [restart, pause, resume, cancel, yolo, skip, undo] }
                      gate: { type: string, enum: [budget, window, canary, order, queue, bake, stage] }
                      change:
                        description: Makes it a request to all consumers of this source, such as configmap/app.
                        type: string
                        pattern: ^(configmap|secret|secretproviderclass)/[a-z0-9][-.a-z0-9]*$
                      to: { type: integer, description: Of an undo. The revision that pods are to get. }
                      reason: { type: string, maxLength: 200 }
                      overrideFreeze: { type: boolean }
                      yolo: { type: boolean, description: Of a restart. Deletes all pods at once. }
                      revision:
                        { type: string, description: The revision that it is for. The default is status.revision. }
                      covers:
                        description: By source, the number of the last change that was seen. The default is the status's.
                        type: object
                        additionalProperties: { type: integer }
                      changedAt:
                        description: Has no effect. A request that version 0.2.0 stored may have it.
                        type: number
                      by: { type: string, maxLength: 200, description: The default is the field manager. }
                      at: { type: string, format: date-time }
                      id: { type: string, maxLength: 64 }
                requests:
                  description: The requests that the open rollout has taken up.
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                skipped:
                  description: The gates that one revision may pass.
                  type: object
                  required: [revision, gates]
                  properties:
                    revision: { type: string }
                    gates: { type: array, items: { type: string } }
                halt:
                  description: Why the open rollout last halted, until its pods move again.
                  type: object
                  properties:
                    reason: { type: string }
                    message: { type: string }
                history:
                  description: The latest rollouts that have ended, oldest first.
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                paused:
                  description: No further batch is taken.
                  type: boolean
                yolo:
                  description: The revision whose stale pods are to be deleted at once.
                  type: string
                obeyed:
                  description: By source, the last request to its whole change that this workload has taken up.
                  type: object
                  additionalProperties: { type: integer }
                admitted:
                  description: It holds one of the places of maxConcurrentRollouts.
                  type: boolean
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
                surgeFailed:
                  description: The revision for which an extra pod found no room.
                  type: string
                update:
                  description: An update that someone else has started, and that brings new config.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                undone:
                  description: The last pod template that Rollkeeper pointed back at its earlier sources.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                passed:
                  description: Digests of the last few configs that its pods have run well on.
                  type: array
                  items: { type: string }
                rollouts:
                  description: The latest revisions that restarted pods.
                  type: array
                  items:
                    type: object
                    required: [revision, at]
                    properties:
                      revision: { type: string }
                      at: { type: string, format: date-time }
                echoes:
                  description: How many rollouts in a row were answered by a change while their pods came up.
                  type: object
                  required: [count, rollout, revision]
                  properties:
                    count: { type: integer }
                    rollout: { type: string }
                    revision: { type: string }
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
              # Or kstatus would call an object current that no worker has seen.
              default: { observedGeneration: -1 }
              properties:
                observedGeneration: { type: integer }
                conditions:
                  description: Ready, Reconciling and Stalled. One of them is true.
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
                phase: { type: string }
                reason: { type: string }
                message: { type: string }
                revision: { type: string }
                since: { type: string, format: date-time, description: When this phase began. }
                until: { type: string, format: date-time, description: When a wait will end by itself. }
                progress:
                  type: object
                  properties:
                    done: { type: integer }
                    total: { type: integer }
                causes:
                  description: The edits behind it. Never a value.
                  type: array
                  items:
                    type: object
                    properties:
                      source: { type: string }
                      keys: { type: array, items: { type: string } }
                      moreKeys: { type: integer, description: How many more keys changed. }
                      at: { type: string, format: date-time }
                      writer: { type: string, description: The field manager. }
                columns:
                  description: For kubectl get.
                  type: object
                  additionalProperties: { type: string }
                sources:
                  description: The sources whose changes it rolls out.
                  type: array
                  items: { type: string }
                changedAt: { type: integer, description: 'The latest edit that it reads, in milliseconds since 1970.' }
                stage: { type: string, description: The stage that its namespace is in. }
                stagedChanges:
                  description: The StagedChanges that it is a part of.
                  type: array
                  items: { type: string }
                run: { type: string, description: 'The first run of the workflow that wrote this, or none.' }
                updatedAt: { type: integer, description: 'When that was, in milliseconds since 1970.' }
                changes:
                  description: By source, how many changes had been recorded.
                  type: object
                  additionalProperties: { type: integer }
                fingerprint: { type: string, description: Stands for the facts that this step rests on. }
                wait:
                  description: What those facts are about. The workflow is woken when they change, or it oversleeps.
                  type: object
                  properties:
                    about: { type: array, items: { type: string } }
                    details: { type: string }
                    until: { type: number, description: 'When it ends by itself, in milliseconds since 1970.' }
                checkpoint:
                  description: What the rollout must remember that the pods do not show. It is no interface.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
