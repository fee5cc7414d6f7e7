"""First on the PYTHONPATH of function code, so that every Python it starts runs sitecustomize."""
