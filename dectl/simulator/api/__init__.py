"""The cluster's HTTP API: logins, routes, answers and faults."""
