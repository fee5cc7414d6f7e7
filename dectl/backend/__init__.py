"""Talking to a cluster. Wire quirks stop here."""
