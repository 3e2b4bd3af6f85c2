"""What a worker does unasked. `engine.py` lists the duties, and each has a file."""
