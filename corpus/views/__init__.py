"""Views for collections, imports, members, topics and jobs."""
