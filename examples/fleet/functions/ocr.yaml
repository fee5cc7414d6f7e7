name: ocr
description: Reads the text of a scan, for every pipeline
container_registry: sim
artifact_source: scans/ocr
image_tag: 1.0.0
