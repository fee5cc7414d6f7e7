name: invoices
tags: ["owner:billing"]
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
namespace: dev
manifest:
  triggers:
    - name: new-scan
      vrn: vast:dataengine:triggers:new-scan
  function_deployments:
    - name: ocr
      function_vrn: vast:dataengine:functions:ocr
      resources: {max_memory: 512Mi}
  links:
    - source: [new-scan]
      destination: [ocr]
      config: {retries: 3}
