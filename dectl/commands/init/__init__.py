"""`init` and `schema`: setting a project up."""
