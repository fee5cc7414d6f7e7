"""Reads a secret's values from files and environment variables."""
