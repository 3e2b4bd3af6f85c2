"""A member of an MLS group (RFC 9420, suite 1) that commits, and what Arkret builds on such a group."""
