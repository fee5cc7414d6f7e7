for_each: "{{ desks + ['receipts'] }}"
name: "new-{{ item }}"
type: Element
source_bucket: "{{ item }}"
events: ["ObjectCreated:*"]
