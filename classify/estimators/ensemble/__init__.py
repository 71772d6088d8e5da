"""Stacked generalization: base models score each document and topic out of fold, and a meta-classifier combines them.

`stacking` has the estimator, and `registry` says how to add a base model. Workers fit it in three stages:
`similarity_index`, `multi_output`, then the batches of `one_vs_rest` in parallel.
"""
