"""Hybrid logical clock values, which break ties between versions of one private entry."""

import re
from dataclasses import dataclass

from dispatch.protocol.errors import ProtocolError

_FORM = re.compile(r"([0-9a-f]{12})-([0-9a-f]{4})-([0-9a-f]{8})")
_MAX_COUNTER = 0xFFFF
_END_OF_9999 = 253_402_300_799_999


@dataclass(frozen=True, slots=True, order=True)
class Hlc:
    instant: int
    counter: int
    node: str

    @classmethod
    def parse(cls, text: object) -> "Hlc":
        match = _FORM.fullmatch(text) if isinstance(text, str) else None
        if match is None:
            raise ProtocolError("an HLC reads <12 hex>-<4 hex>-<8 hex>, in lower case")
        return cls(int(match[1], 16), int(match[2], 16), match[3])

    @property
    def written_at(self) -> int:
        """For showing. An HLC can name a later year than a timestamp can."""
        return min(self.instant, _END_OF_9999)

    def __str__(self) -> str:
        return f"{self.instant:012x}-{self.counter:04x}-{self.node}"


def next_hlc(now: int, node: str, after: Hlc | None = None) -> Hlc:
    """A value above `after`, even if that came from a device whose clock runs ahead."""
    if after is None or now > after.instant:
        return Hlc(now, 0, node)
    if after.counter == _MAX_COUNTER:
        raise ProtocolError("the HLC counter is used up until the clock moves on", "hlc_overflow")
    return Hlc(after.instant, after.counter + 1, node)
