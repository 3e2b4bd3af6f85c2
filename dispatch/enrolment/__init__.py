"""From an Arkret account to a bundle, on the holder's own machine. Begin with `flow.py`."""
