"""Where a secret's values come from."""
