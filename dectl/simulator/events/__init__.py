"""The event plane. Only `dectl test` and `dectl sim` load it."""
