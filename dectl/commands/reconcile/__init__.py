"""`plan`, `apply` and `unlock`. Other features are built on these."""
