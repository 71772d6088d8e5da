"""Idempotency keys and optimistic concurrency, for every form and API operation that writes."""
