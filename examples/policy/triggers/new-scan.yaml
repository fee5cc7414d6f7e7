name: new-scan
type: Element
source_bucket: scans
events: ["ObjectCreated:*"]
