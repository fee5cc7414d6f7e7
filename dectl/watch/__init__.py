"""`dectl watch`: following a branch, written against the public API alone."""
