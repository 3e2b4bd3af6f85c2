"""Everything that the Station remembers."""
