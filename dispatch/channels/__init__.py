"""The ways by which a reminder or a notice reaches its holder."""
