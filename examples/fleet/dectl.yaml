project: fleet
default_environment: local

vars:
  desks: [claims, contracts, invoices, letters]

rollout:
  waves: [1, 2] # one pipeline, then two, then the rest
  verify: {for: 1s, min_events: 5, max_failed: "1%"} # on a real cluster, watch for minutes
  on_failure: rollback

environments:
  local:
    url: sim:.dectl/local.db
    fixture: sim.yaml
