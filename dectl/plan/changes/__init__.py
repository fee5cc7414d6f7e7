"""The change that each declared object needs, before any guard has looked at it."""
