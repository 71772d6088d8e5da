"""API operations for collections, topics, documents, imports and jobs."""
