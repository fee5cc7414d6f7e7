name: new-object
description: An object arrived under in/
type: Element
source_bucket: "{{ bucket }}"
events: ["ObjectCreated:*"]
name_prefix: in/ # so that what the function writes under out/ does not fire it again
