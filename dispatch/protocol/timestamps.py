"""Arkret timestamps. Everywhere else in sendlater an instant is whole Unix milliseconds."""

import re
from datetime import UTC, datetime, timedelta

from dispatch.protocol.errors import ProtocolError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_FORM = re.compile(r"\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d\.\d{3}Z", re.ASCII)


def from_datetime(moment: datetime) -> int:
    """Floors, never rounds."""
    return (moment - _EPOCH) // _MILLISECOND


def to_datetime(instant: int) -> datetime:
    return _EPOCH + instant * _MILLISECOND


def format_timestamp(instant: int) -> str:
    return to_datetime(instant).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_timestamp(text: object) -> int:
    if not (isinstance(text, str) and _FORM.fullmatch(text)):
        raise ProtocolError("a timestamp reads YYYY-MM-DDTHH:MM:SS.sssZ")
    try:
        return from_datetime(datetime.fromisoformat(text))
    except ValueError:
        raise ProtocolError("a timestamp names a time that does not exist") from None
