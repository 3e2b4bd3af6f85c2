"""The Station's operations, and the table that leads to them."""
