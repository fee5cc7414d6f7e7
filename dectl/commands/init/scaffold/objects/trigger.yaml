name: new-object
description: An object arrived in the bucket
type: Element
source_bucket: "{{ bucket }}"
events: ["ObjectCreated:*"]
