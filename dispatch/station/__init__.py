"""The HTTP side of a Station. Every call returns its answer or a `Setback`, and raises nothing."""
