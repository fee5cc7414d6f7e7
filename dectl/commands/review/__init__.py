"""`validate`, `render`, `diff` and `graph`: looking at the files, with no cluster."""
