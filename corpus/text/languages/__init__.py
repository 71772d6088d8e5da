"""Morphology and word lists. `library.py` serves every language that has no module of its own."""
