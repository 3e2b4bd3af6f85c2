"""Opening what a Station returns, ready to be mirrored."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

import structlog

from dispatch.holders import Holder
from dispatch.protocol import canonical
from dispatch.protocol.account_data import UNKNOWN_SECRET, decrypt_value
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.plans import PLAN_PREFIX, Plan

log = structlog.get_logger()

UNREADABLE = "entry_unreadable"
_KEY = re.compile(r"ak\.[A-Za-z0-9._:-]{1,253}")


@dataclass(frozen=True, slots=True)
class Entry:
    """One key at one revision. A key that is not live was deleted, or at revision 0 never written."""

    key: str
    revision: int
    live: bool
    content: object = field(default=None, repr=False)


class EntryStatus(StrEnum):
    LIVE = "live"
    UNREADABLE = "unreadable"
    DELETED = "deleted"


@dataclass(frozen=True, slots=True)
class Sighting:
    """One revision of one entry, opened if it would open."""

    key: str
    revision: int
    status: EntryStatus
    value: Plan | None = None
    plaintext: bytes | None = field(default=None, repr=False)
    # Why it would not open.
    reason: str | None = None


def is_mirrored(key: str) -> bool:
    return key.startswith(PLAN_PREFIX) and _KEY.fullmatch(key) is not None


def open_entry(holder: Holder, entry: Entry) -> Sighting:
    if not entry.live:
        return Sighting(entry.key, entry.revision, EntryStatus.DELETED)
    try:
        plaintext = decrypt_value(entry.content, holder.secrets, holder.account, entry.key)
        value = Plan.parse(canonical.decode(plaintext), entry.key)
    except Exception as error:
        # Whatever one entry does to the parser, the holder's other entries go on.
        known = isinstance(error, ProtocolError)
        reason = (
            UNKNOWN_SECRET
            if isinstance(error, ProtocolError) and error.code == UNKNOWN_SECRET
            else UNREADABLE
        )
        log.debug("entry_unreadable", key=entry.key, why=str(error) if known else type(error).__name__)
        return Sighting(entry.key, entry.revision, EntryStatus.UNREADABLE, reason=reason)
    return Sighting(entry.key, entry.revision, EntryStatus.LIVE, value, plaintext)
