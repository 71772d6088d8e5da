"""The classification algorithms: arrays in, arrays out. Nothing here imports Django or Celery."""
