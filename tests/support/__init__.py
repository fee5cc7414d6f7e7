"""The harness that end-to-end tests share; start at `world.World`."""
