name: indexer
description: Records thumbnails in the search index
container_registry: "{{ registry }}"
artifact_source: media/indexer
image_tag: 1.0.0
