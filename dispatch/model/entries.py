"""Opening what a Station returns, ready to be mirrored."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from dispatch.log import log
from dispatch.model.holders import Holder
from dispatch.model.notices import Notice, NoticeType
from dispatch.protocol import canonical
from dispatch.protocol.account_data import MAX_CONTENT_BYTES, UNKNOWN_SECRET, decrypt_value
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.plans import PLAN_PREFIX, Plan
from dispatch.protocol.reminders import REMINDER_PREFIX, SNOOZE_PREFIX, Reminder, Snooze

UNREADABLE = "entry_unreadable"
TOO_MANY_ENTRIES = "too_many_entries"
LIST_TOO_LARGE = "list_too_large"
# The plans, reminders and snoozes that are mirrored for one holder. As many deleted ones are remembered.
MOST_ENTRIES = 30_000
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
    value: Plan | Reminder | Snooze | None = None
    plaintext: bytes = field(default=b"", repr=False)
    # Why it would not open.
    reason: str | None = None
    notice: Notice | None = None
    # When a deletion was seen, by the Station's clock.
    seen_at: int = 0


def is_mirrored(key: str) -> bool:
    return key.startswith((PLAN_PREFIX, REMINDER_PREFIX, SNOOZE_PREFIX)) and _KEY.fullmatch(key) is not None


def open_entry(holder: Holder, entry: Entry, seen_at: int = 0) -> Sighting:
    if not entry.live:
        return Sighting(entry.key, entry.revision, EntryStatus.DELETED, seen_at=seen_at)
    if isinstance(entry.content, dict) and _is_oversized(entry.content):
        return _unreadable(holder, entry, "it is larger than a Station may store", lacks_secret=False)
    try:
        plaintext = decrypt_value(entry.content, holder.secrets, holder.account, entry.key)
        value = parse_value(entry.key, canonical.decode(plaintext))
    except ProtocolError as error:
        return _unreadable(holder, entry, str(error), error.code == UNKNOWN_SECRET)
    except Exception as error:
        # Whatever one entry does to the parser, the holder's other entries go on.
        return _unreadable(holder, entry, type(error).__name__, lacks_secret=False)
    return Sighting(entry.key, entry.revision, EntryStatus.LIVE, value, plaintext)


def parse_value(key: str, value: object) -> Plan | Reminder | Snooze:
    if key.startswith(PLAN_PREFIX):
        return Plan.parse(value, key)
    return Reminder.parse(value) if key.startswith(REMINDER_PREFIX) else Snooze.parse(value)


def _is_oversized(envelope: canonical.JsonObject) -> bool:
    """Opening an entry cannot be cut into slices. The margin is for a Station with a more generous limit."""
    return len(envelope) > 100 or any(
        isinstance(member, str) and len(member) > 2 * MAX_CONTENT_BYTES for member in envelope.values()
    )


def _unreadable(holder: Holder, entry: Entry, why: str, lacks_secret: bool) -> Sighting:
    log.debug("entry_unreadable", holder=holder.name, key=entry.key, why=why)
    if lacks_secret:
        # One missing secret is one cause, however many entries it locks.
        notice = Notice(NoticeType.HOLDER_SECRET_STALE, UNKNOWN_SECRET, str(len(holder.secrets)))
    else:
        notice = Notice(NoticeType.ENTRY_UNREADABLE, UNREADABLE, str(entry.revision), entry_key=entry.key)
    return Sighting(entry.key, entry.revision, EntryStatus.UNREADABLE, reason=notice.reason, notice=notice)
