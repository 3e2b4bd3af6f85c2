"""sendlater's speed, beside other job queues doing the same work. Run it with `make bench`."""
