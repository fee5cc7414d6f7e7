"""Comparing forms of one object: what differs, and which side changed it."""
