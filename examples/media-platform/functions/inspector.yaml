name: inspector
description: Tells video, audio and images from other uploads
artifact_source: media/inspector
image_tag: "{{ inspector_tag }}"
