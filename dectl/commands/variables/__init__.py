"""`set`: releasing and promoting by changing a variable."""
