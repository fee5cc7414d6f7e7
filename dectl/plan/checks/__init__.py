"""Errors and warnings that need the cluster to tell, and so are no part of `validate`."""
