"""Database utilities: bulk SQL, retries, the SQLite write lock and schema checks."""
