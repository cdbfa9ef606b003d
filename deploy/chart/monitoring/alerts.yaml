groups:
  - name: rollkeeper
    rules:
      # One alert for both, so that a pause or a cancel does not clear it. One workload speaks for all the consumers
      # of a bad edit.
      - alert: RollkeeperRolloutHalted
        expr: |
          max by (namespace, workload) (
            rollkeeper_stuck_restart{phase="Halted", reason!="CanaryFailed"} or rollkeeper_failing_pods
          ) unless on (namespace, workload) rollkeeper_repeated_failure
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The rollout of {{ $labels.workload }} in {{ $labels.namespace }} has halted, or has left pods failing.
          description: See why with `rollkeeper explain {{ $labels.workload }} -n {{ $labels.namespace }}`.
      - alert: RollkeeperRolloutStuck
        expr: max by (namespace, workload) (rollkeeper_stuck_restart{phase!="Halted"})
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The rollout of {{ $labels.workload }} in {{ $labels.namespace }} has stood still for an hour.
          description: See why with `rollkeeper explain {{ $labels.workload }} -n {{ $labels.namespace }}`.
      # The workload that failed may have been undone since, while the other namespaces are still held.
      - alert: RollkeeperStagedChangeStuck
        expr: max by (source) (rollkeeper_stuck_staged_change)
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The staged change of {{ $labels.source }} has stood still for an hour.
          description: See why with `rollkeeper status {{ $labels.source }} -A`.
      - alert: RollkeeperRolloutFailed
        expr: sum by (kind) (increase(rollkeeper_rollouts_total{outcome="Failed"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A {{ $labels.kind }} has failed. See why with `rollkeeper list -A`.
      - alert: RollkeeperWatchDown
        expr: min by (resource) (rollkeeper_watch_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A worker cannot watch {{ $labels.resource }}. Changes are rolled out once it can.
      - alert: RollkeeperNotPolling
        expr: min(rollkeeper_temporal_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A worker cannot poll Temporal, so rollouts may stand still. Its log has the cause.
      - alert: RollkeeperHasNoLeader
        expr: (sum(rollkeeper_leader) or vector(0)) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is watching for changes.
      # Only a worker with --versioned-config has this series.
      - alert: RollkeeperWebhookUnreachable
        expr: max(rollkeeper_webhook_reachable) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The API server does not reach the webhook, so new pods get no versioned config.
          description: Let it through to port 9443 of the workers. Its own log has the cause.
