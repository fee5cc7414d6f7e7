"""`dectl watch`: following a branch, and showing what its cluster does."""
