"""How the cluster behaves: a module for each kind of object, and what time does to them."""
