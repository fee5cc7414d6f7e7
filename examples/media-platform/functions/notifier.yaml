name: notifier
description: Words a message for the editors
artifact_source: media/notifier
image_tag: "{{ notifier_tag }}"
