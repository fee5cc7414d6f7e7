"""`doctor`: checking that a cluster behaves as dectl assumes."""
