project: policy
default_environment: local

vars:
  memory_cap: 4Gi
  registries: [sim]
  dead_letter_topic: dead-letters

rules:
  memory-cap:
    each: deployment
    require: deployment.resources.max_memory | quantity <= memory_cap | quantity
    message: Ask the platform team for more memory
  retries-in-production:
    each: link
    require: environment != 'prod' or link.config.retries | default(0) in [1, 2, 3, 4, 5]
    message: Set 1 to 5 retries, so that a failing event soon reaches the dead-letter topic
  # A tenant has one dead-letter topic, and no object chooses it.
  dead-letters-only:
    each: trigger
    require: trigger.topic | default('') != dead_letter_topic
    message: The dead-letter topic is for failed events only
  allowed-registry:
    each: function
    require: function.container_registry in registries
    message: Use one of the team's registries
  owner-tag:
    each: pipeline
    require: "',owner:' in ',' ~ pipeline.tags | join(',')"
    message: Add a tag such as owner:billing

environments:
  local:
    url: sim:.dectl/local.db
    lint: {owner-tag: warning}
  prod:
    url: sim:.dectl/prod.db
