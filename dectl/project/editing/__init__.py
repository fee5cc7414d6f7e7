"""Changing a project's files, and leaving all else in them as it was."""
