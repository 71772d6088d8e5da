"""Commands for imports and memberships, and the decorator shared by all collection commands."""
