name: morning
description: Every weekday at seven
type: Schedule
cron_schedule: "0 7 * * 1-5"
