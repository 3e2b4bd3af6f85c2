"""Reads that take no lock and open nothing sealed."""
