"""A holder, and the holder's own app."""
