name: call-notes
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:east
namespace: support
manifest:
  config:
    secrets: [storage]
    environment_variables:
      - {name: MODEL_URL, value: "https://models.example.com/v1"}
  triggers:
    - {name: uploads, vrn: "vast:dataengine:triggers:new-calls"}
  function_deployments:
    - {name: splitter, function_vrn: "vast:dataengine:functions:call-splitter", revision: 1}
    - {name: summariser, function_vrn: "vast:dataengine:functions:call-summariser", revision: 1}
    - {name: filer, function_vrn: "vast:dataengine:functions:call-filer", revision: 1}
  links:
    - {source: [uploads], destination: [splitter], config: {retries: 1}}
    - {source: [splitter], destination: [summariser], config: {retries: 1}}
    - {source: [summariser], destination: [filer], config: {retries: 1}}
