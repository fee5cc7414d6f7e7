"""The cluster's HTTP face: logins, routes, answers and faults."""
