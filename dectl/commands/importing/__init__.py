"""`import`: from live objects to files."""
