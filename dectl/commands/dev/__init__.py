"""`dev`: a project on a simulator of its own, following uploads and saves."""
