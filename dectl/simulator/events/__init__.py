"""The event plane. Only `dectl test`, `dectl dev` and `dectl sim` load it."""
