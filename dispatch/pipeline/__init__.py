"""One delivery, from due to settled. Begin with `steps.py`."""
