name: worker
description: Does everything, release {{ release }}
tags: [team:media, tier:1]
container_registry: sim
artifact_source: acme/worker
artifact_type: image
image_tag: "{{ release }}"
architecture: arm
runtime: python-3.11
publish: true
revision_alias: release-{{ release }}
revision_description: The latest release
skip_image_validation: true
---
name: steady
container_registry: sim
artifact_source: acme/steady
image_tag: "{{ release }}"
default_revision_number: 1
