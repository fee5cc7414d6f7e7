"""The errors and warnings that need the cluster's state, and so are no part of `validate`."""
