"""Infers the role of each column and the syntax of the labels. `column_mapping` is the entry point."""
