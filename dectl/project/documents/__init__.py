"""YAML and JSON text to plain values that remember their lines."""
