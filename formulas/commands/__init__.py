"""Commands for search and the thesaurus."""
