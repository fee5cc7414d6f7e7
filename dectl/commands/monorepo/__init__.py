"""`validate --all` and `plan --all`: every project at or below a folder."""
