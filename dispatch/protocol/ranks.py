"""Ranks: base-62 strings whose byte order is a list's order."""

import re
import string

from dispatch.protocol.errors import ProtocolError

RANK_EXHAUSTED = "rank_exhausted"

_DIGITS = string.digits + string.ascii_uppercase + string.ascii_lowercase
_LONGEST = 128
_RANK = re.compile(f"[{_DIGITS}]{{1,{_LONGEST}}}")


def check_rank(value: object) -> str:
    if not (isinstance(value, str) and _RANK.fullmatch(value)):
        raise ProtocolError(f"a rank is 1 to {_LONGEST} ASCII letters and digits")
    return value


def rank_at(instant: int, tail: str) -> str:
    """As the reference app ranks a new pin, so that its pins and ours line up by time. The tail parts a tie."""
    return f"r{instant}{tail}"


def rank_between(lower: str, upper: str) -> str:
    """An empty bound is an open end."""
    rank = _midpoint(lower, upper)
    # Nothing fits just below a final 0, so a few moves to the front would use up the ranks.
    while rank.endswith("0") and _is_inside(rank, lower, upper):
        longer = rank + _midpoint("", upper.removeprefix(rank) if upper.startswith(rank) else "")
        if not _is_inside(longer, lower, upper):
            break
        rank = longer
    if not _is_inside(rank, lower, upper):
        raise ProtocolError("no rank fits between the two", RANK_EXHAUSTED)
    return rank


def _midpoint(lower: str, upper: str) -> str:
    for place in range(len(lower) + 1):
        low = _DIGITS.index(lower[place]) if place < len(lower) else -1
        high = _DIGITS.index(upper[place]) if place < len(upper) else len(_DIGITS)
        if high - low > 1:
            return lower[:place] + _DIGITS[(low + high) // 2]
    return lower + "0"


def _is_inside(rank: str, lower: str, upper: str) -> bool:
    return len(rank) <= _LONGEST and lower < rank and (not upper or rank < upper)
