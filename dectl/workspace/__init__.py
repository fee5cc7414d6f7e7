"""A project, its environment and its cluster: what every command starts from."""
