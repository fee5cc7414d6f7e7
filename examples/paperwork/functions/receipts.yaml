name: receipts
container_registry: sim
artifact_source: paperwork/receipts
image_tag: "{{ source_tag }}"
build: {include: [../shared]}
