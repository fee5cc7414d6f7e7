"""From what Git wants and what the cluster holds to a plan. No I/O."""
