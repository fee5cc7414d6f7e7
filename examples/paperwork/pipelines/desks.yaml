for_each: "{{ desks }}"
name: "{{ item }}"
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
namespace: dev
manifest:
  triggers:
    - name: new-scan
      vrn: "vast:dataengine:triggers:new-{{ item }}"
  function_deployments:
    - name: reader
      function_vrn: "vast:dataengine:functions:{{ item }}"
  links:
    - source: [new-scan]
      destination: [reader]
      config:
        retries: 3
