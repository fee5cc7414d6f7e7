name: new-photo
description: A JPEG arrived under in/
type: Element
source_bucket: "{{ bucket }}"
events: ["ObjectCreated:*"]
name_prefix: in/ # thumbnails written elsewhere in the bucket do not fire it again
name_suffix: .jpg
