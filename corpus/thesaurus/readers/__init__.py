"""Readers of thesaurus files: SKOS, RuWordNet and tables."""
