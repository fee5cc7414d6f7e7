# What the simulator plays: 50 events a second for every pipeline, and one bad image.
traffic: {"*": 50}
images: {"scans/ocr:1.0.1": fails 60%}
