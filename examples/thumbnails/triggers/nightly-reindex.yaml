name: nightly-reindex
description: Rebuilds the index every night
type: Schedule
cron_schedule: "0 3 * * *"
