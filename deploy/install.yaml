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
---
# Source: rollkeeper/crds/stagedchanges.yaml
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
  # It holds the only record of applies and node refreshes.
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: "2Gi" }
---
# Source: rollkeeper/templates/rbac-users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollkeeper-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
  - apiGroups: [autoapply.io]
    resources: [restartrecords]
    verbs: [get, list, watch]
---
# Source: rollkeeper/templates/rbac-users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollkeeper-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
  - apiGroups: [autoapply.io]
    resources: [restartrecords]
    verbs: [create, update, patch]
  # Not for viewers: whoever can make a Secret anywhere could test guesses against these digests.
  - apiGroups: [autoapply.io]
    resources: [confighistories]
    verbs: [get, list, watch]
  # These have no namespace, so only a ClusterRoleBinding gives this.
  - apiGroups: [autoapply.io]
    resources: [stagedchanges]
    verbs: [get, list, watch, update]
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
  # To see whether an evicted pod could come back.
  - apiGroups: ['']
    resources: [persistentvolumes]
    verbs: [get]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get]
  - apiGroups: [autoapply.io]
    resources: [autoapplyconfigs]
    verbs: [get, list, watch]
  - apiGroups: [autoapply.io]
    resources: [autoapplyconfigs/status]
    verbs: [patch]
  - apiGroups: [autoapply.io]
    resources: [stagedchanges]
    verbs: [get, list, watch, create, update, delete]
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
    resources: [replicationcontrollers, persistentvolumeclaims, serviceaccounts]
    verbs: [get]
  - apiGroups: ['']
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [pods/eviction]
    verbs: [create]
  # To see that a deploy is still running its hooks.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  # To start an extra pod, and for yolo.
  - apiGroups: ['']
    resources: [pods]
    verbs: [patch, delete]
  # To start a native update, and to hold one back.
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
# Source: rollkeeper/templates/rbac-users.yaml
# The policy without its webhooks, which plan, explain and wait need.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rollkeeper-info
  namespace: "rollkeeper-system"
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [rollkeeper-info]
    verbs: [get]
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
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [create]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [rollkeeper-info]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
# Source: rollkeeper/templates/rbac-users.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rollkeeper-info
  namespace: "rollkeeper-system"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollkeeper-info }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts" }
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
            - --dynamic-config-value=history.timerProcessorMaxPollInterval="15s"
            - --dynamic-config-value=history.transferProcessorMaxPollInterval="15s"
            - --dynamic-config-value=matching.numTaskqueueWritePartitions=1
            - --log-level=warn
          env:
            - { name: HOME, value: /tmp }
            # Without it, the server does not start under a user id that /etc/passwd lacks.
            - { name: USER, value: temporal }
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
  # The old workers stop first, since they would take up the runs that the new ones start.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 100% }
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
          image: "rollkeeper:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - worker
            # Even a single replica overlaps with its successor during an update.
            - --leader-elect
            - --temporal-retention=30d
            - --temporal-storage=2Gi
          # As variables, these also reach a command that is run with kubectl exec.
          env:
            - { name: ROLLKEEPER_CLUSTER, value: "default" }
            - { name: ROLLKEEPER_SYSTEM_NAMESPACE, value: "rollkeeper-system" }
            - { name: TEMPORAL_ADDRESS, value: "rollkeeper-temporal:7233" }
            - { name: TEMPORAL_NAMESPACE, value: "default" }
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: probes, containerPort: 8081 }
          # Loading can be slow on a busy node. This is not /readyz, since a restart does not bring Temporal back.
          startupProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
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
