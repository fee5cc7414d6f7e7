"""Changes values in a project's files, and leaves the rest of their text as it was."""
