"""Clusters of documents as proposed topics, each with a formula and a name. It imports no Django."""
