"""What an edit makes of a plan or a reminder. Nothing here asks a Station or the database."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, timedelta, tzinfo

from dispatch.commands.schedule import message_text, typed_text
from dispatch.errors import BadInput, argument
from dispatch.model.people import Person, mentions_of, outlasts_edit, who_is
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.ids import AccountId
from dispatch.protocol.messages import text_content
from dispatch.protocol.plans import Plan
from dispatch.protocol.reminders import Reminder
from dispatch.protocol.timestamps import from_datetime, to_datetime
from dispatch.when.durations import DAY, parse_duration, quote, tidy
from dispatch.when.reading import LAST_INSTANT
from dispatch.when.times import parse_clock, parse_when

_DAYS_OR_WEEKS = re.compile(r"(?<![a-z])(d|day|w|wk|week|fortnight)s?(?![a-z])")
# These members of a content block spell out the old text, and so go with it.
_OF_THE_OLD_TEXT = {"audience_mentions": "mentions of whole groups", "formatted_body": "rich formatting"}
# Anything else in a payload is bound to the Strand or its scope, as ciphertext and attachments are.
_MOVABLE = frozenset({"content", "metadata", "reply_to_id", "strand_id", "track_name"})


@dataclass(frozen=True, slots=True)
class Shift:
    duration: int
    # With a zone the duration is whole days, and the time of day there stays as it is.
    zone: tzinfo | None = None

    @classmethod
    def read(cls, text: str, zone: tzinfo) -> "Shift":
        """`30m`, `+1w` and `2 days later` put it off; `-1h` and `1h earlier` bring it forward."""
        parts = re.fullmatch(r"([+-] ?)?(.*?)( later| earlier)?", tidy(text))
        assert parts is not None
        if parts[1] and parts[3]:
            raise BadInput(f"{quote(text)} gives its direction twice", "write one like '30m' or '-1d'")
        duration = parse_duration(parts[2]) * (-1 if parts[3] == " earlier" or "-" in (parts[1] or "") else 1)
        is_in_days = duration % DAY == 0 and _DAYS_OR_WEEKS.search(parts[2])
        return cls(duration, zone if is_in_days else None)

    def of(self, instant: int, now: int) -> int:
        try:
            local = to_datetime(instant).astimezone(self.zone or UTC)
            shifted = from_datetime(local + timedelta(milliseconds=self.duration))
        except OverflowError:
            shifted = LAST_INSTANT + 1
        if not now <= shifted <= LAST_INSTANT:
            where = "in the past" if shifted < now else "after the year 9999"
            raise BadInput(
                f"With that {argument('shift')} it would be due {where}",
                f"give it a time with {argument('at')}",
            )
        return shifted


@dataclass(frozen=True, slots=True)
class Edit:
    """For a reminder, the text is its note."""

    text: str | None = field(default=None, repr=False)
    at: int | None = None
    shift: Shift | None = None
    # A Strand and people to mention as well, as they were typed.
    strand: str | None = field(default=None, repr=False)
    mentions: tuple[str, ...] = field(default=(), repr=False)

    def check(self) -> None:
        if self == Edit():
            options = ", ".join(map(argument, ("text", "at", "shift")))
            raise BadInput("There is nothing to change", f"give {options} or {argument('strand')}")
        if self.at is not None and self.shift is not None:
            raise BadInput("The time is given twice", f"leave out {argument('at')} or {argument('shift')}")


@dataclass(frozen=True, slots=True)
class Rewrite:
    """An edit with its names and its time worked out, so that applying it twice is applying it once."""

    text: str | None = field(default=None, repr=False)
    at: int | None = None
    strand_id: str | None = None
    people: tuple[Person, ...] = ()
    # Who can be mentioned in that Strand, if that had to be asked.
    members: Sequence[AccountId] | None = None

    def apply(self, value: Plan | Reminder) -> Plan | Reminder:
        if isinstance(value, Reminder):
            note = value.note if self.text is None else typed_text(self.text)
            return replace(value, note=note, due_at=value.due_at if self.at is None else self.at)
        payload = value.payload if self.text is None else with_text(value.payload, self.text)
        if self.strand_id not in (None, value.strand_id):
            payload = self._moved(payload)
        if self.people:
            content = _text_block(payload, "nobody can be mentioned in it")
            mentions = mentions_of(content)
            there = [mention.get("subject_account_id") for mention in mentions]
            mentions += [
                p.mention_in(content["body"]) for p in self.people if p.account.as_json() not in there
            ]
            payload = _with_mentions(payload, mentions)
        return replace(value, payload=payload, send_at=value.send_at if self.at is None else self.at)

    def _moved(self, payload: JsonObject) -> JsonObject:
        if payload.keys() - _MOVABLE:
            raise BadInput(
                "That message holds ciphertext, files or votes that belong to its Strand, so it cannot be moved",
                "schedule it anew in the holder's app",
            )
        payload = {name: value for name, value in payload.items() if name != "reply_to_id"}
        content = {name: value for name, value in payload["content"].items() if name != "reply_context"}
        payload |= {"strand_id": self.strand_id, "content": content}
        if self.members is None:
            return payload
        accounts = [account.as_json() for account in self.members]
        return _with_mentions(
            payload, [m for m in mentions_of(content) if m.get("subject_account_id") in accounts]
        )


def with_text(payload: JsonObject, text: str) -> JsonObject:
    old, body = _text_block(payload, "its text cannot be edited here"), message_text(text)
    kept = {name: value for name, value in old.items() if name not in _OF_THE_OLD_TEXT}
    content = kept | text_content(body, old.get("format") == "markdown")
    mentions = [mention for mention in mentions_of(old) if outlasts_edit(mention, old["body"], body)]
    return _with_mentions(payload | {"content": content}, mentions)


def losses(old: JsonObject, new: JsonObject) -> list[str]:
    """A sentence for each thing that an edit took from a payload without being asked to."""
    before, after = old.get("content", {}), new.get("content", {})
    why = "the new text does not name them" if before.get("body") != after.get("body") else ""
    if old["strand_id"] != new["strand_id"]:
        why = " or ".join(filter(None, (why, "they are not in that conversation")))
    lost = [
        f"It no longer mentions {who_is(mention)!r}, since {why}."
        for mention in mentions_of(before)
        if mention not in mentions_of(after)
    ]
    lost += [
        f"Its {what} went with the old text."
        for member, what in _OF_THE_OLD_TEXT.items()
        if member in before and member not in after
    ]
    if "reply_to_id" in old and "reply_to_id" not in new:
        lost.append("It is no longer a reply, since the message that it answered is in the old Strand.")
    return lost


def unasked_change_of_day(when: str, old: int, new: int, now: int, zone: tzinfo) -> str | None:
    """A warning, if a bare time of day has taken a plan off its day."""
    try:
        day = to_datetime(old).astimezone(zone).date()
        if old < now or to_datetime(new).astimezone(zone).date() == day or not (clock := parse_clock(when)):
            return None
    except (BadInput, OverflowError):
        return None
    way_back, spelling = "", f"{day} {clock.isoformat('seconds' if clock.second else 'minutes')}"
    with suppress(BadInput):
        parse_when(spelling, now, zone)
        way_back = f"; to keep that day, give {argument('at')} {spelling!r}"
    return f"The day changed too, since {quote(when)} means the next such time, and it was due on {day}{way_back}."


def _text_block(payload: JsonObject, consequence: str) -> JsonObject:
    content: JsonObject = payload.get("content", {})
    if content.get("kind") != "ak.content.text":
        raise BadInput(f"That message is not plain text, so {consequence}", "use the holder's app")
    return content


def _with_mentions(payload: JsonObject, mentions: list[JsonObject]) -> JsonObject:
    content = {name: value for name, value in payload["content"].items() if name != "mentions"}
    return payload | {"content": content | ({"mentions": mentions} if mentions else {})}
