"""A row of an imported file, whatever its format was."""

from collections.abc import Sequence
from dataclasses import dataclass, field

REQUIRED = ("strand", "at", "text")


@dataclass(frozen=True, slots=True)
class Record:
    """One row of a file, by column. Empty cells are left out."""

    number: int
    cells: dict[str, str] = field(default_factory=dict, repr=False)
    problem: str | None = None
    # Columns in which it has something that is not read.
    ignored: Sequence[str] = ()
