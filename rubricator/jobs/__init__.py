"""Background jobs: the task registry, the queue, step leases and workers."""
