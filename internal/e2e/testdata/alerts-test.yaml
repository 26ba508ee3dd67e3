# For `promtool test rules`, beside the rules that the chart renders.
rule_files: [rules.yaml]
evaluation_interval: 5m
tests:
  - name: a restart is no outage, nor is one replica of two, and another release's worker is no help
    interval: 5m
    input_series:
      - {series: 'up{job="rejoin-metrics", namespace="rejoin-system", pod="a"}', values: 1 0 1 0x5 0x5 stale}
      - {series: 'up{job="rejoin-metrics", namespace="rejoin-system", pod="b"}', values: 1 0 1 1x5 0x5 stale}
      - {series: 'up{job="rejoin-metrics", namespace="staging"}', values: 1x30}
    alert_rule_test:
      - {alertname: RejoinWorkerDown, eval_time: 5m}
      - {alertname: RejoinWorkerDown, eval_time: 40m}
      - &down
        alertname: RejoinWorkerDown
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No rejoin worker is up, so its runs stand still.
              description: Start the worker again. Its runs go on where they were.
      - {<<: *down, eval_time: 2h}

  - name: a worker that is up and cannot work
    interval: 5m
    input_series:
      - {series: 'rejoin_fleet_readable{job="rejoin-metrics", namespace="rejoin-system"}', values: 1 0 1x10 0x20}
      - {series: 'temporal_workflow_task_execution_failed{job="rejoin-metrics", namespace="rejoin-system"}', values: 0 1x11 2+1x20}
    alert_rule_test:
      - {alertname: RejoinFleetUnreadable, eval_time: 5m}
      - {alertname: RejoinRunStuck, eval_time: 10m}
      - {alertname: RejoinRunStuck, eval_time: 50m}
      - alertname: RejoinFleetUnreadable
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: rejoin cannot read the nodes' states, so no alert about a node can fire.
              description: "`rejoin fleet` names the cause."
      - alertname: RejoinRunStuck
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A rejoin worker keeps failing to take a run further.
              description: The worker's log names the run. It may need a newer rejoin.

  - name: a failed node fires once, however many replicas report it, until it passes
    interval: 5m
    input_series:
      - {series: 'rejoin_node_state{job="rejoin-metrics", namespace="rejoin-system", pod="a", node="n1", rack="r1", state="failed"}', values: 1 1 0}
      - {series: 'rejoin_node_state{job="rejoin-metrics", namespace="rejoin-system", pod="b", node="n1", rack="r1", state="failed"}', values: 1 1 0}
      - {series: 'rejoin_node_state{job="rejoin-metrics", namespace="rejoin-system", pod="a", node="n2", rack="r1", state="certified"}', values: 1 1 1}
    alert_rule_test:
      - alertname: RejoinNodeFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, node: n1, rack: r1}
            exp_annotations: {summary: n1 did not rejoin its compute domain., description: "`rejoin fleet n1` shows its attempts."}
      - {alertname: RejoinNodeFailed, eval_time: 10m}

  - name: n1 stays down; n2 only reboots; n3 was tested long ago, and n4 never
    interval: 5m
    input_series:
      - {series: 'rejoin_node_flag{job="rejoin-metrics", namespace="rejoin-system", node="n1", rack="r1", flag="not_ready"}', values: 1x12}
      - {series: 'rejoin_node_flag{job="rejoin-metrics", namespace="rejoin-system", node="n2", rack="r1", flag="not_ready"}', values: _x10 1x2}
      - {series: 'rejoin_node_flag{job="rejoin-metrics", namespace="rejoin-system", node="n3", rack="r1", flag="not_ready"}', values: 1x12}
      - {series: 'rejoin_node_flag{job="rejoin-metrics", namespace="rejoin-system", node="n4", rack="r1", flag="not_ready"}', values: 1x12}
      - {series: 'rejoin_node_last_attempt_timestamp_seconds{job="rejoin-metrics", namespace="rejoin-system", node="n1", rack="r1"}', values: 0x12}
      - {series: 'rejoin_node_last_attempt_timestamp_seconds{job="rejoin-metrics", namespace="rejoin-system", node="n2", rack="r1"}', values: 0x12}
      - {series: 'rejoin_node_last_attempt_timestamp_seconds{job="rejoin-metrics", namespace="rejoin-system", node="n3", rack="r1"}', values: -90000x12}
    alert_rule_test:
      - alertname: RejoinTrayDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, node: n1, rack: r1}
            exp_annotations:
              summary: n1 is not Ready, and rejoin rebooted it within the last day.
              description: "`rejoin fleet n1` shows its attempts."

  - name: the night certifies r2 and not r1, and a restart of the worker starts no new count
    interval: 5m
    input_series:
      - {series: 'rejoin_node_state{job="rejoin-metrics", namespace="rejoin-system", node="n1", rack="r1", state="stale"}', values: 1x200 stale 1x300}
      - {series: 'rejoin_node_state{job="rejoin-metrics", namespace="rejoin-system", node="n2", rack="r1", state="untested"}', values: 1x200 stale 1x300}
      - {series: 'rejoin_node_state{job="rejoin-metrics", namespace="rejoin-system", node="n3", rack="r2", state="stale"}', values: 1x200 0x300}
    alert_rule_test:
      - {alertname: RejoinRackNotCertified, eval_time: 16h}
      - alertname: RejoinRackNotCertified
        eval_time: 37h
        exp_alerts:
          - exp_labels: {severity: info, rack: r1}
            exp_annotations:
              summary: The rack r1 has had stale or untested nodes for more than a night, 2 now.
              description: "`rejoin qualify --stale --dry-run` says what keeps them from a test."
