# Shares its trigger with ingest-news, and its function with digest.
name: news-desk
description: Tells the news desk of each upload
manifest:
  triggers:
    - name: upload
      vrn: vast:dataengine:triggers:news-upload
  function_deployments:
    - name: notifier
      function_vrn: vast:dataengine:functions:notifier
  links:
    - source: [upload]
      destination: [notifier]
      config: {retries: 1, events_order: ordered}
