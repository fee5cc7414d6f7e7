"""The flags of each command, grouped by subject."""
