"""How late one holder's trouble makes a neighbour, on a real engine with default settings."""
