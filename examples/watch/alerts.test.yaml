rule_files: [alerts.yaml]
tests:
  - name: a long rollout is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="dectl"}', values: 1x40}
      - {series: dectl_last_success_timestamp_seconds, values: 0x40}
      - {series: dectl_applying, values: 1x40}
      - {series: 'dectl_rounds_total{result="failed"}', values: 0x40}
      - {series: dectl_in_sync, values: 0x40}
      - {series: dectl_drift_findings, values: 0x40}
      - {series: dectl_unhealthy_pipelines, values: 0x40}
      - {series: dectl_holds, values: 0x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 40m, exp_samples: []}

  - name: a failed apply fires, even while it is tried again
    interval: 1m
    input_series:
      - {series: 'up{job="dectl"}', values: 1x30}
      - {series: dectl_last_success_timestamp_seconds, values: 0x30}
      - {series: dectl_applying, values: 0x25 1x4}
      - {series: 'dectl_rounds_total{result="failed"}', values: 0+1x25 25x4}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="DectlRoundsFailing"}', value: 1}]

  - name: findings outlast a cluster that cannot be read
    interval: 1m
    input_series:
      - {series: 'up{job="dectl"}', values: 1x65}
      - {series: dectl_last_success_timestamp_seconds, values: 0+60x20 1200x44}
      - {series: dectl_applying, values: 0x65}
      - {series: dectl_in_sync, values: 0x65}
      - {series: dectl_drift_findings, values: 1x20 stale}
      - {series: dectl_unhealthy_pipelines, values: 1x20 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="DectlRoundsFailing"}', value: 1}
          - {labels: '{alertname="DectlPipelineUnhealthy"}', value: 1}
          - {labels: '{alertname="DectlDrift"}', value: 1}
          - {labels: '{alertname="DectlOutOfSync"}', value: 1}

  - name: a hold fires, outlasts a silent cluster, and ends with the hold
    interval: 1m
    input_series:
      - {series: 'up{job="dectl"}', values: 1x45}
      - {series: dectl_holds, values: 1x20 stale _x15 0x8}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="DectlReleaseHeld"}', value: 1}]
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 45m, exp_samples: []}

  - name: a watcher that is gone fires
    interval: 1m
    input_series:
      - {series: 'up{job="dectl"}', values: 1x2 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DectlWatchDown"}', value: 1}]
