cluster: east
registry: hub
