"""Suggesting topics from their descriptions, the unlabelled documents and few or no labels."""
