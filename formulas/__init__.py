"""Boolean formulas: the language, the learners, the editor and search."""
