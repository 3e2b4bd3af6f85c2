"""A row of an imported file, whatever its format was."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

MOST_ROWS = 20_000
# The columns that a row's time is put together from.
TIME_COLUMNS = ("at", "date", "time")
YES, NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


class OtherCell(NamedTuple):
    """A cell that is not read, but must not contradict those that are."""

    heading: str
    # The column that its heading suggests, if any.
    column: str | None
    value: str


@dataclass(frozen=True, slots=True)
class Recurrence:
    """How a calendar's event repeats. Its datetimes are naive, and in the record's zone."""

    uid: str
    rule: str
    start: datetime
    # A date leaves out the whole day.
    left_out: Sequence[datetime | date] = ()


@dataclass(frozen=True, slots=True)
class Record:
    """One row of a file, by column. Empty cells are left out."""

    number: int
    cells: dict[str, str] = field(default_factory=dict, repr=False)
    problem: str | None = None
    # The headings of the columns in which it has something that is not read.
    ignored: Sequence[str] = ()
    others: Sequence[OtherCell] = field(default=(), repr=False)
    # What the file calls each column.
    headings: dict[str, str] = field(default_factory=dict)
    recurrence: Recurrence | None = None
    # A calendar or an exported agenda has a past, which is left out instead of being refused.
    has_history: bool = False
