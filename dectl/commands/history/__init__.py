"""`history`: the commits that changed an object."""
