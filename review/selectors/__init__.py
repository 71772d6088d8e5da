"""Read-only queries of the review app."""
