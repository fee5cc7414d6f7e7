name: hello
description: Writes a summary of each new object
container_registry: "{{ registry }}"
artifact_source: examples/hello
image_tag: 1.0.0 # change this, and the plan adds a revision and rolls the pipeline
