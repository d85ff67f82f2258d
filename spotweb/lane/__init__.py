"""The event loop in front of Django. It answers polls in batches, and holds what waits without a thread."""
