groups:
  - name: rollkeeper
    rules:
      - alert: RollkeeperRolloutHalted
        expr: max(rollkeeper_restarts{phase="Halted"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: New pods are unhealthy, and their workloads run short. See which with `rollkeeper list -A`.
      - alert: RollkeeperRolloutStuck
        expr: max(rollkeeper_restarts{phase=~"Blocked|Held"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Pods have run on old config for an hour. See why with `rollkeeper list -A`.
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
      - alert: RollkeeperHasNoLeader
        expr: (sum(rollkeeper_leader) or vector(0)) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is watching for changes.
