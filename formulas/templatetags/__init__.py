"""Template filters for formulas and highlighted text."""
