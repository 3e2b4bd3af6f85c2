"""Recurring sends and reminders."""
