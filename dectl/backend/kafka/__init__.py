"""The `Broker` that speaks Kafka. Only `settings` and `login` work without the `kafka` extra."""
