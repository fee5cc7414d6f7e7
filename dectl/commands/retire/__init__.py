"""`destroy` and `forget`: two ways to stop owning objects."""
