"""What every feature shares: reading the facts, planning, applying under the lease, and health."""
