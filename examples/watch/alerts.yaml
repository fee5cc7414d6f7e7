# Prometheus rules for a scrape job named dectl, and rounds about a minute apart.
# Test a change with `promtool test rules alerts.test.yaml`.
groups:
  - name: dectl
    rules:
      - alert: DectlWatchDown
        expr: up{job="dectl"} == 0 or absent(up{job="dectl"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: dectl watch does not answer. Read its log.
      - alert: DectlRoundsFailing
        # A long rollout is no failure, but an apply that is tried again must not end the alert.
        expr: >-
          time() - dectl_last_success_timestamp_seconds > 600
          unless (dectl_applying == 1
          unless ignoring (result) increase(dectl_rounds_total{result="failed"}[2h]) > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: dectl watch has had no good round for 15 minutes. Its page says why.
      # These three gauges are absent while the cluster cannot be read, which must not end an alert.
      - alert: DectlPipelineUnhealthy
        expr: last_over_time(dectl_unhealthy_pipelines[1h]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A pipeline is unhealthy. Run dectl status --check.
      - alert: DectlDrift
        expr: last_over_time(dectl_drift_findings[1h]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The cluster was changed outside Git. Run dectl drift.
      - alert: DectlReleaseHeld
        expr: last_over_time(dectl_holds[1h]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Git asks for something that is held. Fix or revert it; dectl status says what.
      - alert: DectlOutOfSync
        expr: dectl_in_sync == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The cluster has not matched the branch for an hour. Run dectl plan.
