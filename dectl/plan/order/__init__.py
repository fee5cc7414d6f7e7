"""The order in which a release reaches the pipelines."""
