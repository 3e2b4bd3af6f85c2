"""An agenda as a CSV file or a calendar, each of which `import` reads again."""

import csv
import io
import re
from collections.abc import Sequence
from datetime import tzinfo
from urllib.parse import quote

from dispatch.commands.agenda import AgendaItem
from dispatch.model.deliveries import Kind
from dispatch.protocol.timestamps import to_datetime
from dispatch.when.reading import local

_COLUMNS = ("at", "strand_title", "text", "kind", "markdown", "strand", "reply_to", "id", "series", "escaped")
# What can begin a formula, also after white space or in full width, the apostrophe that stops one, and
# what may be taken for a formula's error, such as #N/A.
_NEEDS_GUARD = re.compile("[-=+@'\\s\uff0d\uff1d\uff0b\uff20]|(?:#|Err:)[^a-z\\s]+$")
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_LONGEST_SUMMARY = 80


def as_csv(items: Sequence[AgendaItem], zone: tzinfo) -> bytes:
    """The BOM tells Excel the encoding. Every cell is quoted, so no other separator can split a formula off."""
    writer = csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(_COLUMNS)
    for planned, series_id, revealed in items:
        content, due = revealed.content, local(planned.due_at, zone)
        cells = (
            due.isoformat(timespec="milliseconds" if due.microsecond else "seconds"),
            revealed.strand_name,
            content.text,
            planned.kind.value,
            "yes" if content.markdown else None,
            content.strand,
            content.reply_to,
            planned.id,
            series_id,
            "yes",
        )
        writer.writerow(f"'{cell}" if cell and _NEEDS_GUARD.match(cell) else cell for cell in cells)
    return out.getvalue().encode("utf-8-sig")


def as_calendar(items: Sequence[AgendaItem], now: int) -> bytes:
    from icalendar import Calendar, Event

    calendar = Calendar()
    calendar.add("prodid", "-//sendlater//agenda//EN")
    calendar.add("version", "2.0")
    for planned, series_id, revealed in items:
        content, event = revealed.content, Event()
        summary = _for_calendar(_summary(planned.kind, content.text))
        properties = {
            # It is the same before and after an occurrence is written, so a later export updates the event.
            "uid": f"{(planned.entry_key or planned.id or '').rpartition(':')[2]}@sendlater",
            "dtstamp": to_datetime(now),
            "dtstart": to_datetime(planned.due_at),
            "transp": "TRANSPARENT",
            "class": "PRIVATE",
            "summary": summary,
            "description": _for_calendar(content.text or ""),
            "location": _for_calendar(revealed.strand_name or ""),
            # A calendar's own text cannot hold every character as it is.
            "x-sendlater-text": quote(content.text, safe="")
            if content.text and content.text != summary
            else None,
            "x-sendlater-kind": planned.kind.value,
            "x-sendlater-strand": content.strand,
            "x-sendlater-markdown": "yes" if content.markdown else None,
            "x-sendlater-reply-to": content.reply_to,
            "x-sendlater-id": planned.id,
            "x-sendlater-series": series_id,
        }
        for name, value in properties.items():
            if value:
                event.add(name, value)
        calendar.add_component(event)
    return bytes(calendar.to_ical())


def _for_calendar(text: str) -> str:
    """icalendar takes a backslash and an N for a line break, so a word joiner goes between the two."""
    return _CONTROLS.sub("\ufffd", text).replace("\\N", "\\\u2060N")


def _summary(kind: Kind, text: str | None) -> str:
    line = " ".join((text or kind.value).split())
    return line if len(line) <= _LONGEST_SUMMARY else f"{line[: _LONGEST_SUMMARY - 1]}…"
