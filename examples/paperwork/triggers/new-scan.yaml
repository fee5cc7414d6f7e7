for_each: "{{ desks }}"
name: "new-{{ item }}"
type: Element
source_bucket: "{{ item }}"
events: ["ObjectCreated:*"]
