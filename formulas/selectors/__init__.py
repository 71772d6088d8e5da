"""Read-only queries for formulas, search and thesaurus pages."""
