"""What every HTTP API of spotweb shares: its own, and those of other clouds."""
