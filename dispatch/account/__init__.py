"""A holder's entries at the Station, and their mirror in the database."""
