"""Collections, documents, topics, labels and the action log."""
