"""Checks of the documents themselves: outliers, copies across the splits, and error rates by group."""
