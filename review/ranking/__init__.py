"""Label error detection: the posterior probability that each label is wrong. Nothing here imports Django or Celery."""
