for_each: "{{ desks }}"
name: "{{ item }}"
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
namespace: dev
manifest:
  triggers:
    - name: new-scan
      vrn: "vast:dataengine:triggers:new-{{ item }}"
  function_deployments:
    - name: ocr
      function_vrn: vast:dataengine:functions:ocr
  links:
    - source: [new-scan]
      destination: [ocr]
      config:
        retries: 3
