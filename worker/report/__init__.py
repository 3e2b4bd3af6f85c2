"""What became of the deliveries of a stretch of time: as a table, as JSON and as a page."""
