"""`logs`, `traces` and `metrics`."""
