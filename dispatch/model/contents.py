"""What a delivery or a series says and where it goes: the private part, which only `agenda` and `--reveal` show."""

from typing import NamedTuple

import orjson

from dispatch.model.deliveries import Kind, State
from dispatch.model.people import mentions_of, who_is
from dispatch.protocol.canonical import JsonObject


class Content(NamedTuple):
    """A tuple, since an agenda makes tens of thousands. All of it is empty once retention has erased the plan."""

    # A message's text or a reminder's note. None for what the holder's app has encrypted.
    text: str | None = None
    # Where a message goes, where a pin is, or the Strand that a reminder is about.
    strand: str | None = None
    # What a reminder is about, or what a pin pins.
    target_ref: str | None = None
    markdown: bool = False
    reply_to: str | None = None
    mentions: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "Content(…)"

    @classmethod
    def opened(cls, plan: bytes | None) -> "Content":
        return cls.of(orjson.loads(plan)) if plan else cls()

    @classmethod
    def of(cls, stored: JsonObject) -> "Content":
        """Takes a stored plan of any kind, or a series' template. Each was checked before it was stored."""
        if payload := stored.get("message_payload") or stored.get("payload"):
            block = payload.get("content", {})
            mentions = tuple(map(who_is, mentions_of(block))) if "mentions" in block else ()
            is_markdown = block.get("format") == "markdown"
            return cls(
                block.get("body"),
                payload["strand_id"],
                None,
                is_markdown,
                payload.get("reply_to_id"),
                mentions,
            )
        place = stored.get("home") or stored.get("target_ref") or ""
        return cls(
            stored.get("note"), place if place.startswith("ak:strand:") else None, stored.get("target_ref")
        )


class Planned(NamedTuple):
    """A delivery with its content. A time of a series that is not yet written has no id or state."""

    due_at: int
    id: str | None
    kind: Kind
    state: State | None
    reason: str | None
    entry_key: str | None
    content: Content
