"""Putting a row's time together from its cells. No cell that says something else about it is passed over."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from dispatch.errors import BadInput, argument
from dispatch.model.records import TIME_COLUMNS, OtherCell, Record
from dispatch.when.cells import Shape, TimeCells, When, without_midnight
from dispatch.when.durations import quote
from dispatch.when.zones import find_zone

_ZONE_LIKE = re.compile(r"[A-Z][a-z]+/[A-Z][\w/-]+|(?:UTC|GMT) ?[+-][\d:]+")
_A_DAY = (Shape.DAY, Shape.MIDNIGHT, Shape.WEEKDAY)


class _Piece(NamedTuple):
    heading: str
    typed: str
    words: str
    shape: Shape


@dataclass(frozen=True, slots=True)
class Timing:
    when: When
    # As a WHEN.
    words: str


def contradiction(heading: str, value: str, says: str) -> BadInput:
    return BadInput(
        f"Its {quote(heading)} is {quote(value)}, which {says}",
        f"correct the row, or give {argument('column')} {f'ignore={heading}'!r} to pass that column over",
    )


def read_timing(record: Record, cells: TimeCells, default_time: str | None) -> Timing:
    if "delay" in record.cells:
        raise contradiction(record.headings["delay"], record.cells["delay"], "is not added to its time")
    said = [
        OtherCell(record.headings.get(name, name), name, record.cells[name])
        for name in TIME_COLUMNS
        if name in record.cells
    ]
    said += [other for other in record.others if other.column in TIME_COLUMNS]
    if not said:
        raise BadInput("It has no 'at'", "fill that in or remove the row")
    half = record.cells.get("ampm")
    has_halves = "date" in record.headings or "time" in record.headings
    if len(said) == 1 and not (has_halves or default_time or half or record.others):
        words, typed = cells.words(said[0].value), said[0].value
        return Timing(cells.when(words, typed), words)

    pieces = [_piece(cell, cells, half) for cell in said]
    used = _chosen(pieces)
    if len(used) == 1 and used[0].shape is Shape.CLOCK and "date" in record.headings:
        raise BadInput(
            f"It has no day in {record.headings['date']!r}", "fill that in, also below a merged cell"
        )
    if len(used) == 1 and used[0].shape is Shape.MIDNIGHT and _is_only_a_day(used[0], record):
        used = [used[0]._replace(words=without_midnight(used[0].words), shape=Shape.DAY)]
        pieces = [piece for piece in pieces if piece.heading != used[0].heading]
    words, typed = " ".join(piece.words for piece in used), " ".join(piece.typed for piece in used)
    if len(used) == 2:
        words = f"{without_midnight(used[0].words)} at {used[1].words.removeprefix('at ')}"
    elif default_time and used[0].shape in (Shape.DAY, Shape.WEEKDAY):
        words = f"{words} at {default_time}"
    timing = Timing(cells.when(words, typed), words)
    if (wall := cells.wall(words)) is not None:
        for piece in pieces:
            is_checked = piece not in used and piece.shape is not Shape.UNKNOWN
            if is_checked and not cells.agrees(piece.words, piece.shape, wall):
                raise contradiction(piece.heading, piece.typed, f"does not agree with {quote(typed)}")
        _check_unread(record, cells, timing, used)
    return timing


def _piece(cell: OtherCell, cells: TimeCells, half: str | None) -> _Piece:
    words = cells.words(cell.value)
    if cell.column == "time" and words.isdigit() and len(words) <= 4:
        # An hour, or a time like 0930 whose zero a spreadsheet has dropped.
        words = f"at {words.zfill(4) if len(words) > 2 else words}"
    if half and cells.shape(words) in (Shape.CLOCK, Shape.WHOLE):
        words = f"{words} {half.lower()}"
    return _Piece(cell.heading, cell.value, words, cells.shape(words))


def _chosen(pieces: list[_Piece]) -> list[_Piece]:
    """One piece that is a whole time, or a day and a time of day."""

    def first(*shapes: Shape) -> _Piece | None:
        return next((piece for shape in shapes for piece in pieces if piece.shape is shape), None)

    if pieces[0].shape is Shape.UNKNOWN and pieces[0].heading.lower() == "at":
        return pieces[:1]
    if whole := first(Shape.WHOLE):
        return [whole]
    day, clock, unknown = first(*_A_DAY), first(Shape.CLOCK), first(Shape.UNKNOWN)
    if day and clock:
        return [day, clock]
    # What is missing may be in the cell that cannot be read.
    return [unknown or day or pieces[0]]


def _is_only_a_day(at_midnight: _Piece, record: Record) -> bool:
    is_the_date = at_midnight.heading == record.headings.get("date")
    return is_the_date or ("time" in record.headings and at_midnight.heading != record.headings["time"])


def _check_unread(record: Record, cells: TimeCells, timing: Timing, used: list[_Piece]) -> None:
    """Whatever a column is called, it may hold the day, the time of day or the zone that the row lacks."""
    lacks = {
        Shape.CLOCK: (Shape.DAY, Shape.MIDNIGHT),
        Shape.WEEKDAY: (Shape.DAY, Shape.MIDNIGHT),
        Shape.MIDNIGHT: (Shape.CLOCK,),
        Shape.DAY: (Shape.CLOCK,),
    }.get(used[0].shape if len(used) == 1 else Shape.WHOLE, ())
    for heading, column, value in record.others:
        if column == "date_part" and not isinstance(timing.when.identity, int):
            raise contradiction(heading, value, "is not read, though its time has no full date")
        is_zone = column == "tz" or (
            column is None and "tz" not in record.cells and _ZONE_LIKE.fullmatch(value)
        )
        if is_zone and _moves_the_time(value, cells, timing):
            name = "tz"
        elif column is None and lacks and _shape_of_unread(value, cells) in lacks:
            name = "time" if Shape.CLOCK in lacks else "date"
        else:
            continue
        raise BadInput(
            f"Its {quote(heading)} is {quote(value)}, which would change its time",
            f"give {argument('column')} {f'{name}={heading}'!r} to read that column, "
            f"or {f'ignore={heading}'!r} to pass it over",
        )


def _moves_the_time(zone: str, cells: TimeCells, timing: Timing) -> bool:
    try:
        there = replace(cells, zone=find_zone(zone))
    except BadInput:
        return False
    return there.when(timing.words, zone).instant != timing.when.instant


def _shape_of_unread(value: str, cells: TimeCells) -> Shape:
    # A plain number is more likely a price or an id.
    if re.fullmatch(r"\d+(?:[.,]\d+)?", value):
        return Shape.UNKNOWN
    try:
        return cells.shape(cells.words(value))
    except BadInput:
        # A date whose order is open.
        return Shape.DAY
