"""The pages of the review app: the overview, queues, topic and document pages, log, report and audit."""
