"""The vendor-specific parts of backup and restore."""
