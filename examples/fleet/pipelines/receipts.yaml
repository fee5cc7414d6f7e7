# In a file of its own, so that it can try an image before the others.
name: receipts
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
namespace: dev
manifest:
  triggers:
    - name: new-scan
      vrn: vast:dataengine:triggers:new-receipts
  function_deployments:
    - name: ocr
      function_vrn: vast:dataengine:functions:ocr
  links:
    - source: [new-scan]
      destination: [ocr]
      config:
        retries: 3
