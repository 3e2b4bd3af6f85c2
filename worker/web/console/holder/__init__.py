"""A holder's pages."""
