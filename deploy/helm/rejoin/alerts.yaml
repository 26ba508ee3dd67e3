# Prometheus rules for a worker that is scraped as the job "rejoin". With
# alerts.enabled, the chart installs them for its own worker.
#
# Every replica reports every node, and a restart leaves a gap, so a node's
# series are taken together, and over the last few minutes where a wait is long.
groups:
  - name: rejoin
    rules:
      - alert: RejoinWorkerDown
        expr: absent(up{job="rejoin"} == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No rejoin worker is up, so its runs stand still.
          description: Start the worker again. Its runs go on where they were.

      - alert: RejoinFleetUnreadable
        expr: max(rejoin_fleet_readable{job="rejoin"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: rejoin cannot read the nodes' states, so no alert about a node can fire.
          description: "`rejoin fleet` names the cause."

      - alert: RejoinRunStuck
        expr: sum(increase(temporal_workflow_task_execution_failed{job="rejoin"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A rejoin worker keeps failing to take a run further.
          description: The worker's log names the run. It may need a newer rejoin.

      - alert: RejoinNodeFailed
        expr: max by (node, rack) (rejoin_node_state{job="rejoin", state="failed"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} did not rejoin its compute domain."
          description: "`rejoin fleet {{ $labels.node }}` shows its attempts."

      - alert: RejoinTrayDown
        expr: >-
          max by (node, rack) (rejoin_node_flag{job="rejoin", flag="not_ready"})
          and time() - max by (node, rack) (rejoin_node_last_attempt_timestamp_seconds{job="rejoin"}) < 24 * 3600
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is not Ready, and rejoin rebooted it within the last day."
          description: "`rejoin fleet {{ $labels.node }}` shows its attempts."

      - alert: RejoinRackNotCertified
        expr: sum by (rack) (max by (node, rack) (max_over_time(rejoin_node_state{job="rejoin", state=~"stale|untested"}[15m]))) > 0
        for: 36h
        labels: {severity: info}
        annotations:
          summary: "The rack {{ $labels.rack }} has had stale or untested nodes for more than a night, {{ $value }} now."
          description: "`rejoin qualify --stale --dry-run` says what keeps them from a test."
