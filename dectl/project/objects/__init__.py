"""Finds the objects that a project's files declare."""
