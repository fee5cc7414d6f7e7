"""`logs` and `traces`."""
