"""Backup of the whole database to one archive, which can be restored into SQLite or PostgreSQL."""
