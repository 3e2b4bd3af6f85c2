"""Reads and a burst on a large table."""
