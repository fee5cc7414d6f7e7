"""`doctor`: a cluster held against dectl's assumptions."""
