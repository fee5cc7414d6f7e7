for_each: "{{ libraries }}"
name: "{{ item }}-upload"
description: "A file arrived in the {{ item }} library"
type: Element
source_bucket: "{{ item }}{{ bucket_suffix }}"
events: ["ObjectCreated:*"]
name_prefix: incoming/
