"""The checks of a file that need no cluster."""
