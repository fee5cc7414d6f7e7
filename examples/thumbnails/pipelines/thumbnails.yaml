name: thumbnails
description: Makes a thumbnail of each new photo and indexes it
kubernetes_cluster_vrn: "vast:dataengine:kubernetes-clusters:{{ cluster }}"
namespace: "{{ namespace }}"
manifest:
  triggers:
    - name: new-photo
      vrn: vast:dataengine:triggers:new-photo
    - name: nightly-reindex
      vrn: vast:dataengine:triggers:nightly-reindex

  # With no `revision`, a deployment runs the image that its function's file declares.
  function_deployments:
    - name: thumbnailer
      function_vrn: vast:dataengine:functions:thumbnailer
      config:
        environment_variables:
          - name: THUMBNAIL_SIZE
            value: "256"
      resources:
        max_cpu: 1000m
        max_memory: 512Mi
        max_concurrency: 5
        timeout: 60
    - name: indexer
      function_vrn: vast:dataengine:functions:indexer

  links:
    - source: [new-photo]
      destination: [thumbnailer]
      config:
        retries: 3
    # Only results that thumbnailer labels `status: resized` reach indexer.
    - source: [thumbnailer]
      destination: [indexer]
      conditional_trigger_labels:
        - triggerLabelName: status
          triggerLabelValue: resized
      config:
        retries: 3
    - source: [nightly-reindex]
      destination: [indexer]
      config:
        retries: 1
