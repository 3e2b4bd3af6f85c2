"""Whether each Station answers."""

from collections.abc import Mapping
from typing import Protocol


class StationStore(Protocol):
    def record_health(self, reasons: Mapping[int, str | None]) -> list[int]:
        """By Station, why it is down, or None if it is up. Returns those of which that is news."""
