"""Arkret as pure functions: no clock, network or storage."""
