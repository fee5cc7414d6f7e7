name: invoices
container_registry: sim
artifact_source: paperwork/invoices
image_tag: "{{ source_tag }}"
build: {include: [../shared]}
