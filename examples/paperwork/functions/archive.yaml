name: archive
container_registry: sim
artifact_source: paperwork/archive
image_tag: "{{ source_tag }}"
