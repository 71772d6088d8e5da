"""API operations that search documents."""
