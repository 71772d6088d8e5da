"""Read-only queries and cached loaders."""
