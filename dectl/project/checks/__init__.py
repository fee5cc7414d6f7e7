"""What can be said about a file without a cluster."""
