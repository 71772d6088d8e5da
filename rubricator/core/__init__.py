"""Foundation code that imports neither Django nor Celery."""
