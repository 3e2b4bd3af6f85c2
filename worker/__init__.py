"""The running program: settings, Celery, metrics and the command line."""
