"""The files that `dectl init` writes."""
