name: digest
description: Reminds the editors to review yesterday's uploads
manifest:
  triggers:
    - name: morning
      vrn: vast:dataengine:triggers:morning
  function_deployments:
    - name: notifier
      function_vrn: vast:dataengine:functions:notifier
  links:
    - source: [morning]
      destination: [notifier]
      config: {retries: 1}
