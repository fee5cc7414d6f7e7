name: everything
description: Uses every field
tags: [team:media, tier:1]
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
namespace: dev
manifest:
  config:
    environment_variables: [{name: REGION, value: east}, {name: GREETING, value: "héllo: #1"}]
    secrets: [shared-keys]
    configmaps: [{name: settings, data: {mode: fast}, binaryData: {logo: aGk=}}]
    secret_definitions: [{name: inline, data: {word: not-a-real-one}}]
  triggers:
    - {name: tagged, vrn: "vast:dataengine:triggers:tagged"}
    - {name: often, vrn: "vast:dataengine:triggers:often"}
  function_deployments:
    - name: by-concurrency
      function_vrn: vast:dataengine:functions:worker
      config:
        log_level: DEBUG
        environment_variables: [{name: SIZE, value: "256"}]
        secrets: [shared-keys]
        configmaps: [{name: own-settings, data: {depth: "2"}}]
        secret_definitions: [{name: own-inline, data: {word: nor-this-one}}]
        event_batching: {batch_max_size: 10, batch_timeout_ms: 500}
      resources:
        min_cpu: 250m
        max_cpu: 2500m
        min_memory: 192Mi
        max_memory: 1280Mi
        min_concurrency: 0
        max_concurrency: 4
        num_workers: 8
        timeout: 120
        storage: 512Mi
        max_concurrent_requests_limit: 50
        autoscaling:
          metric: concurrency
          concurrency:
            target: 5
            target_utilization_percentage: 80
            stable_window_seconds: 30
            burst_threshold_percentage: 150
            burst_window_percentage: 20
            scale_down_delay_seconds: 0
            scale_to_zero_delay_seconds: 60
            hard_limit: 9
    - name: by-rate
      function_vrn: vast:dataengine:functions:worker
      resources:
        autoscaling:
          metric: rps
          rps:
            target: 100
            target_utilization_percentage: 60
            stable_window_seconds: 40
            burst_threshold_percentage: 300
            burst_window_percentage: 15
            scale_down_delay_seconds: 10
            scale_to_zero_delay_seconds: 20
    - name: by-cpu
      function_vrn: vast:dataengine:functions:worker
      resources:
        autoscaling:
          metric: resource
          resource: {resource_autoscaling_type: cpu, target: 75, stable_window_seconds: 90}
    - name: by-overload
      function_vrn: vast:dataengine:functions:worker
      resources: {autoscaling_concurrency_overload_factor: "1.5"}
    - name: by-rate-factor
      function_vrn: vast:dataengine:functions:worker
      resources: {autoscaling_rps_factor: 30}
  links:
    - source: [tagged]
      destination: [by-concurrency, by-rate]
      topic: vast:dataengine:topics:kafka/photos
      config: {retries: 3, events_order: ordered}
    - source: [often]
      destination: [by-overload, by-rate-factor]
      config: {retries: 0, events_order: unordered}
    - source: [by-rate, by-concurrency]
      destination: [by-cpu]
      config: {retries: 2}
      conditional_trigger_labels:
        - {triggerLabelName: status, triggerLabelValue: done}
        - {triggerLabelName: kind, triggerLabelValue: photo}
