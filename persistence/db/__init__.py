"""Connections, SQL dialects and sealing. Nothing here knows what a delivery is."""
