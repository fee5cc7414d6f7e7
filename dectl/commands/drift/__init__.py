"""`drift`: what happened on the cluster that Git did not ask for."""
