"""Views for document search, the formula editor and the thesaurus."""
