project: fleet
default_environment: local

vars:
  desks: [claims, contracts, invoices, letters]

environments:
  local:
    url: sim:.dectl/local.db
    fixture: sim.yaml
