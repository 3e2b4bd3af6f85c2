"""Shared pins: each change to a roster is a delivery of its own."""
