"""Carrying out a plan: in dependency order, under a lease, waiting for each rollout."""
