for_each: "{{ libraries }}"
name: "ingest-{{ item }}"
description: "Catalogues what is uploaded to the {{ item }} library"
manifest:
  config:
    environment_variables:
      - name: LIBRARY
        value: "{{ item }}"

  triggers:
    - name: upload
      vrn: "vast:dataengine:triggers:{{ item }}-upload"

  function_deployments:
    - name: inspector
      function_vrn: vast:dataengine:functions:inspector
      resources:
        max_concurrency: "{{ max_instances }}"
        timeout: 30
    - name: cataloguer
      function_vrn: vast:dataengine:functions:cataloguer
      config:
        secrets: [catalogue-api]
        environment_variables:
          # name_prefix renames the secret, so the code is told what to look for.
          - name: CATALOGUE_SECRET_NAME
            value: "{{ prefix }}catalogue-api"
        event_batching:
          batch_max_size: 10
          batch_timeout_ms: 5000

  links:
    - source: [upload]
      destination: [inspector]
    - source: [inspector]
      destination: [cataloguer]
      conditional_trigger_labels:
        - {triggerLabelName: media, triggerLabelValue: "yes"}
