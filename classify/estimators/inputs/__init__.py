"""Conversion of the Python API's inputs: lists, NumPy arrays and data frame columns. Rows are matched by position."""
