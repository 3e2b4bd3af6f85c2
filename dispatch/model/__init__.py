"""Values and rules that need neither a network nor storage."""
