project: media-platform
default_environment: local

vars:
  registry: sim
  cluster: sim
  namespace: dev
  max_instances: 2
  prefix: ""
  # One trigger and one ingest pipeline are made for each of these.
  libraries: [news, sport]
  bucket_suffix: "-{{ environment }}"
  inspector_tag: 1.0.0
  cataloguer_tag: 1.0.0
  notifier_tag: 1.0.0

defaults:
  function: {container_registry: "{{ registry }}"}
  pipeline:
    kubernetes_cluster_vrn: "vast:dataengine:kubernetes-clusters:{{ cluster }}"
    namespace: "{{ namespace }}"
  link: {config: {retries: 2}}

secrets:
  catalogue-api:
    entries:
      TOKEN: {env: CATALOGUE_TOKEN}

environments:
  local:
    url: sim:.dectl/local.db
    secrets:
      # Any text will do for the simulator, so this environment needs no set-up.
      catalogue-api:
        entries:
          TOKEN: {file: secrets/local-token.example.txt}

  # Staging shares a tenant with production, so its names get a prefix.
  staging:
    url: https://vms.example.com
    tenant: media
    name_prefix: "{{ prefix }}"
    vars:
      prefix: staging-
    var_files: [envs/cluster.yaml, envs/staging.yaml]
    prune: true

  production:
    url: https://vms.example.com
    tenant: media
    var_files: [envs/cluster.yaml, envs/production.yaml]
    protect: ["pipeline/ingest-*"]

  # One for each pull request: dectl apply -e preview --var pr=42
  preview:
    extends: staging
    var_files: [envs/cluster.yaml]
    vars:
      prefix: "pr-{{ pr }}-"
      namespace: media-preview
      libraries: [news]
    exclude: [pipelines/digest.yaml, triggers/morning.yaml]
