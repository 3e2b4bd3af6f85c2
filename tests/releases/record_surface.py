"""Adds today's surface to the released one, and removes nothing: `pytest tests/releases/record_surface.py`."""

from tests.releases import surface


def test_record(part, found):
    surface.release(part, found)

    assert found <= surface.released(part)
