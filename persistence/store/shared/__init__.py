"""Steps that several parts of the store take inside their transactions."""
