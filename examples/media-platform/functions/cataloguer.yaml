name: cataloguer
description: Turns a batch of assets into catalogue entries
container_registry: "{{ registry }}"
artifact_source: media/cataloguer
image_tag: "{{ cataloguer_tag }}"
