"""User accounts, one-time links, API tokens and login lockout."""
