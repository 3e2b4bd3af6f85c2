"""What a worker does unasked. `engine.py` lists the duties. Those that deliver are in `pipeline/`."""
