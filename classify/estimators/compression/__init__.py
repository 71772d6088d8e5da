"""Classification by compression: a document belongs to the topic whose core gives it the shortest code."""
