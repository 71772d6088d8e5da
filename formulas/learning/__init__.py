"""Estimators that learn formulas from labelled documents. Does not import Django."""
