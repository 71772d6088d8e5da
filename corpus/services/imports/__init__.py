"""The import pipelines for documents and topic lists.

Documents: `uploads` stores the files, and `preview` reads them with the chosen options. Then `jobs` starts a job in
which `staging` writes invisible rows, `scheduler` and `indexer` build the token index, and `publishing` makes the rows
visible. Both the preview and staging use `counter` for statistics and `comparison` for already known keys.
Topic lists: `topic_lists` starts the jobs, `topic_reader` parses the file, and `topic_loader` previews and applies it.
"""
