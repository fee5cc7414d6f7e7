name: thumbnailer
description: Resizes a photo
container_registry: "{{ registry }}"
artifact_source: media/thumbnailer
image_tag: 1.0.0 # change this, and the plan adds a revision and rolls the pipeline
