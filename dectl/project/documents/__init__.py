"""Parses YAML and JSON files into plain values, and finds the line of any value."""
