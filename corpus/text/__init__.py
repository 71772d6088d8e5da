"""Tokenization, lemmatization and the token index, for any language. Does not import Django."""
