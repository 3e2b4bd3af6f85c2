"""From records to the messages that they ask for. Nothing here asks a Station."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import StrEnum

from dispatch.commands.lookups import Lookups
from dispatch.commands.names import check_typed_id
from dispatch.commands.schedule import message_text
from dispatch.errors import BadInput
from dispatch.model.deliveries import State
from dispatch.model.fixed_ids import FixedId
from dispatch.model.holders import Holder
from dispatch.model.records import REQUIRED, Record
from dispatch.protocol.canonical import JsonObject
from dispatch.when.cells import When, read_when


class RowResult(StrEnum):
    # Not written, or not yet.
    NEW = "new"
    CREATED = "created"
    # An earlier run scheduled it, whatever has become of it since.
    EXISTING = "existing"
    # The same as a row above it.
    DUPLICATE = "duplicate"


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    row: int
    message: str

    @classmethod
    def of(cls, row: int, cause: BadInput | str) -> "Problem":
        sentence = (cause if isinstance(cause, str) else cause.message).removesuffix(".")
        return cls(row, f"{sentence[:1].upper()}{sentence[1:]}.")


@dataclass(slots=True, kw_only=True)
class Row:
    """One message, and how far it has come."""

    number: int
    holder: Holder
    strand_id: str
    text: str = field(repr=False)
    when: When
    zone: tzinfo
    has_key: bool
    fixed_id: FixedId
    plan_id: str
    result: RowResult = RowResult.NEW
    due_at: int | None = None
    state: State | None = None
    # The encrypted plan, once the row has passed its checks.
    content: JsonObject | None = field(default=None, repr=False)

    @property
    def asks_for(self) -> tuple[str, str, int | str]:
        return self.strand_id, self.text, self.when.identity


@dataclass(frozen=True, slots=True)
class Defaults:
    holder: str | None = None
    tz: str | None = None
    date_order: str | None = None


class RowReader:
    def __init__(self, lookups: Lookups, defaults: Defaults, now: int) -> None:
        self._lookups = lookups
        self._defaults = defaults
        self._now = now
        # Refusals are remembered too, since a wrong name tends to fill its whole column.
        self._senders: dict[tuple[str | None, str | None], tuple[Holder, tzinfo] | str] = {}

    async def read(self, records: Iterable[Record]) -> tuple[list[Row], list[Problem]]:
        rows, problems = [], []
        for record in records:
            try:
                rows.append(await self._row(record))
            except BadInput as error:
                problems.append(Problem.of(record.number, error))
        return rows, problems

    async def _row(self, record: Record) -> Row:
        if record.problem:
            raise BadInput(record.problem)
        cells = record.cells
        if missing := [repr(name) for name in REQUIRED if name not in cells]:
            raise BadInput(f"It has no {' and no '.join(missing)}", "fill that in or remove the row")
        check_typed_id(cells["strand"], "strand", "'strand'")
        holder, zone = await self._sender(
            cells.get("holder", self._defaults.holder), cells.get("tz", self._defaults.tz)
        )
        text, when = (
            message_text(cells["text"]),
            read_when(cells["at"], self._now, zone, self._defaults.date_order),
        )
        if "key" in cells:
            fixed_id = FixedId.of_key(holder, cells["key"])
        else:
            # The same words in two zones are two times. An instant needs no zone.
            own_zone = str(zone) if "tz" in cells and isinstance(when.identity, str) else ""
            fixed_id = FixedId.of(holder, "row", cells["strand"], text, when.identity, own_zone)
        return Row(
            number=record.number,
            holder=holder,
            strand_id=cells["strand"],
            text=text,
            when=when,
            zone=zone,
            has_key="key" in cells,
            fixed_id=fixed_id,
            plan_id=fixed_id.plan_id,
        )

    async def _sender(self, name: str | None, tz: str | None) -> tuple[Holder, tzinfo]:
        if (name, tz) not in self._senders:
            try:
                holder = await self._lookups.holder(name)
                self._senders[name, tz] = holder, holder.zone(tz)
            except BadInput as error:
                self._senders[name, tz] = error.message
        if isinstance(sender := self._senders[name, tz], str):
            raise BadInput(sender)
        return sender
