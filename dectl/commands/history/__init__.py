"""`history`: the commits that changed an object, or its revisions on the cluster."""
