"""Reading the times, durations and rules that people type, and computing with them."""
