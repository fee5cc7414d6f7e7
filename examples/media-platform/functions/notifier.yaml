name: notifier
description: Words a message for the editors
container_registry: "{{ registry }}"
artifact_source: media/notifier
image_tag: "{{ notifier_tag }}"
