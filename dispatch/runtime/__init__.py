"""What the tasks of one event loop share."""
