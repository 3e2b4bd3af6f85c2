"""Celery, and the life of a worker process."""
