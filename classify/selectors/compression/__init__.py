"""Read-only queries of the compression pages."""
