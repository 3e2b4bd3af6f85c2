"""Arkret's encodings, signatures and shapes, written apart from the product's."""
