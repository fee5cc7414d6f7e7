name: cataloguer
description: Turns a batch of assets into catalogue entries
artifact_source: media/cataloguer
image_tag: "{{ cataloguer_tag }}"
