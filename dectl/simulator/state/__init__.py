"""What the cluster stores, and the file that it is kept in."""
