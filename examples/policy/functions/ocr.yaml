name: ocr
container_registry: sim
artifact_source: scans/ocr
image_tag: 1.0.0
