"""Readers and writers of document files. Does not import Django.

`loader` is the entry point for reading, and `writers.export` for writing.
"""
