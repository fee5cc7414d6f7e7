"""The JSON Schemas of the files that dectl reads."""
