"""`sim`: serving the simulator, and playing events through it."""
