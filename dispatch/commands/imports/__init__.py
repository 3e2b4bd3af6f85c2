"""Scheduling a file of messages. Begin with `job.py`."""
