name: hello
description: Runs hello for each new object
kubernetes_cluster_vrn: "vast:dataengine:kubernetes-clusters:{{ cluster }}"
namespace: "{{ namespace }}"
manifest:
  config:
    secrets: [s3] # in the simulator, the fixture holds it and `simulate` gives its values
  triggers:
    - name: new-object
      vrn: vast:dataengine:triggers:new-object
  function_deployments:
    - name: hello
      function_vrn: vast:dataengine:functions:hello
  links:
    - source: [new-object]
      destination: [hello]
      config:
        retries: 3
