"""API operations that classify new texts, including the Annif-compatible ones."""
