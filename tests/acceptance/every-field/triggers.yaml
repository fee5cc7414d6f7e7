name: tagged
description: An object was tagged, release {{ release }}
tags: [team:media]
type: Element
source_bucket: photos
events: ["ObjectTagging:Put", "ObjectCreated:*", "ObjectTagging:Delete", "ObjectRemoved:*"]
source_types: [S3, NFS4]
name_prefix: [in/, "batch-{{ release }}/"]
name_suffix: .jpg
tag_prefix: review
tag_suffix: done
topic: photos
broker_name: kafka
broker_type: External
broker_url: kafka.example.com:9092
broker_is_accessible_to_data_engine: false
custom_extensions: {team: media}
---
name: often
description: Every five minutes, release {{ release }}
tags: [team:media]
type: Schedule
cron_schedule: 5m
topic: ticks
broker_name: events
broker_type: Internal
custom_extensions: {job: sweep}
