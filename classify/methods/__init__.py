"""Adapters between the estimators and a run: one module for each method, listed in `registry`."""
