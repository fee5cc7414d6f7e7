# From a handler's code to a running pipeline. docs/reference/building.md explains `build`.
# ./play goes on from there: a faulty edit fails some uploads, and dectl recovers them.
project: paperwork
default_environment: local

vars:
  desks: [archive, invoices, receipts]

environments:
  local:
    url: sim:.dectl/local.db
    build:
      registry: 127.0.0.1:5000
      # Packs the files alone, which is enough for the simulator. A cluster needs the vendor's
      # runtime in the image: leave `command` out there, and dectl runs vastde.
      command: [sh, -c, 'tar -cf - . | crane append --oci-empty-base -f - -t "$IMAGE"']
