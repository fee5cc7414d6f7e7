project: thumbnails
default_environment: local

# Any value in the other files can use a variable, in quotes and double braces.
vars:
  bucket: photos
  registry: sim

environments:
  local:
    url: sim:.dectl/local.db # the embedded simulator; delete .dectl to start again
    # On a cluster, the pipeline sets this variable, and lists a secret s3 with the keys.
    simulate: {env: {S3_ENDPOINT_URL: "{s3}"}}
    vars:
      cluster: sim
      namespace: dev
