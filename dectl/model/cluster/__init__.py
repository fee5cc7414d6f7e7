"""What is read from a cluster: its objects, their health and their telemetry."""
