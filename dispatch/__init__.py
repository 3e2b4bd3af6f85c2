"""What happens to a plan, and in which order. `pipeline` is the place to start reading."""
