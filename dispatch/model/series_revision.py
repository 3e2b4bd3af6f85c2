"""What a change to a whole series does to its occurrences, so that none is doubled and none is dropped.

An occurrence that has gone, was skipped or was changed by itself *stands*: it takes the place of the time that
corresponds to it in the new timetable. Any other that no longer fits is *withdrawn*, and its time is open again.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import takewhile

from dispatch.errors import BadInput, argument
from dispatch.model.deliveries import State
from dispatch.model.series import Occurrence, Series
from dispatch.protocol.timestamps import from_datetime
from dispatch.when.durations import DAY, MINUTE
from dispatch.when.reading import local
from dispatch.when.timetable import MOST_YEARS_COUNTED, Timetable
from dispatch.when.timetable_edits import End


@dataclass(frozen=True, slots=True)
class Revision:
    """One transaction stores all of it, provided that the series is still as `before` has it."""

    before: Series
    after: Series
    # Those that it cancels, under their old times. They are among the withdrawn ones, or else stay as skips.
    cancelled: tuple[Occurrence, ...] = ()

    @property
    def changes_nothing(self) -> bool:
        return self.after is self.before


def revise(
    before: Series,
    wanted: Series,
    now: int,
    max_late: int,
    end: End | None = None,
    unskipped: Collection[Occurrence] = (),
) -> Revision:
    """`wanted` is `before` with another timetable, template or state."""
    if wanted == before and end is None and not unskipped:
        return Revision(before, before)
    replaceable = [each for each in before.occurrences if _is_replaceable(each, before, wanted, now)]
    standing = [each for each in before.occurrences if each not in replaceable and each not in unskipped]
    # What fell due during a pause is not sent. What is overdue for any other reason still is.
    reached = (
        min(before.reached, now - 1, *(each.at - 1 for each in replaceable)) if before.is_active else now
    )
    opened = replace(before, reached=reached, occurrences=tuple(standing))
    turn = opened.next_turn(now, max_late)

    timetable, moves = wanted.timetable, dict[int, int]()
    if not timetable.has_pattern_of(before.timetable):
        timetable, reached, moves = _retime(before, opened, timetable, turn, now)
    taken = {moves.get(each.at, each.at) for each in standing}
    if end is not None:
        timetable = _ending(replace(timetable, until=end.until), end.count, reached, taken)
    elif not timetable.has_pattern_of(before.timetable):
        timetable = _carry_end_over(opened, timetable, turn, now, reached, taken)
        if turn and not opened.occurrence(turn).state and timetable.next_after(reached) is None:
            raise BadInput(
                "The series would end before its next time", f"give a later {argument('until')} too"
            )

    is_same_text = wanted.is_active and wanted.template == before.template
    first_open = next((at for at in timetable.times_after(reached) if at not in taken), None)
    kept = [each for each in replaceable if is_same_text and each.at == first_open]
    withdrawn = [each for each in replaceable if each not in kept]
    called_off = [each for each in standing if _is_called_off(each, before, wanted, end)]
    if kept and kept[0].delivery:
        # It is written already, so nothing is to be done until it has had its turn.
        reached = kept[0].at

    def moved(occurrences: Iterable[Occurrence]) -> tuple[Occurrence, ...]:
        return tuple(replace(each, at=moves.get(each.at, each.at)) for each in occurrences)

    after = replace(
        wanted,
        timetable=timetable,
        edition=before.edition + 1,
        reached=reached,
        reason=None,
        occurrences=moved([*standing, *kept]),
        withdrawn=moved([*before.withdrawn, *withdrawn, *unskipped]),
    )
    return Revision(before, after, (*withdrawn, *called_off))


def _is_replaceable(occurrence: Occurrence, before: Series, wanted: Series, now: int) -> bool:
    """An older one is left alone, since the times that followed it may have been sent and forgotten."""
    if _pauses(before, wanted) and occurrence.at > now and occurrence.state is State.SCHEDULED:
        return True
    return occurrence.is_untouched and (occurrence.at >= before.reached or occurrence.at > now)


def _is_called_off(standing: Occurrence, before: Series, wanted: Series, end: End | None) -> bool:
    """One that was changed by itself goes by the time that it has now."""
    if standing.state is not State.SCHEDULED:
        return False
    due_at = standing.due_at
    is_past_the_end = end is not None and end.until is not None and due_at > end.until
    is_newly_off = wanted.timetable.is_off(due_at) and not before.timetable.is_off(due_at)
    return is_past_the_end or is_newly_off or _pauses(before, wanted)


def _pauses(before: Series, wanted: Series) -> bool:
    return before.is_active and not wanted.is_active


def _retime(
    before: Series, opened: Series, new: Timetable, turn: int | None, now: int
) -> tuple[Timetable, int, dict[int, int]]:
    """Returns the timetable, how far it has been reached, and the new time of each old one that has any."""
    places = {each.at for each in (*before.occurrences, *before.withdrawn)}
    moves = _counterparts(places if turn is None else {*places, turn}, before.timetable, new)
    new = replace(new, leftover=None)
    if turn is None or opened.occurrence(turn).state or (moved := moves.get(turn, now)) >= now:
        return new, now - 1, moves
    if moved >= turn:
        return new, moved - 1, moves
    # The turn's new time has passed. Sending it at once would surprise, so this once it keeps its old one.
    del moves[turn]
    return replace(new, leftover=turn), min(now, turn) - 1, moves


def _counterparts(places: Collection[int], old: Timetable, new: Timetable) -> dict[int, int]:
    """Each takes the nearest time that is still free in its day, or in its hour or minute if the rule counts those."""
    pattern = new.pattern
    moves = {at: at for at in places if pattern.has(at)}
    used = set(moves)
    for at in sorted(set(places) - used):
        begins, ends, same_clock = _period_in(new, local(at, old.zone).replace(tzinfo=None), at)
        free = [each for each in takewhile(ends.__gt__, pattern.times_after(begins - 1)) if each not in used]
        if free:
            moves[at] = min(free, key=lambda each: abs(each - same_clock))
            used.add(moves[at])
    return moves


def _period_in(new: Timetable, old_wall: datetime, at: int) -> tuple[int, int, int]:
    """The beginning and end of an old time's period, and that time itself, as the new timetable's zone has them."""
    if unit := new.rule.unit_within_a_day:
        begins = new.period_start(at)
        return begins, begins + unit // timedelta(minutes=1) * MINUTE, at
    days = old_wall.date(), min(old_wall.date(), date.max - timedelta(1)) + timedelta(1)
    begins, ends = (from_datetime(datetime.combine(day, time(), new.zone)) for day in days)
    return begins, ends, from_datetime(old_wall.replace(tzinfo=new.zone))


def _carry_end_over(
    opened: Series, new: Timetable, turn: int | None, now: int, reached: int, taken: Collection[int]
) -> Timetable:
    """A series that was counted has as many times left as it had. Any other ends on the same day."""
    old = opened.timetable
    if old.ends_at is None:
        return new
    ends_on_a_time = old.ends_at == old.leftover or old.pattern.has(old.ends_at)
    if old.ends_at == old.until or not ends_on_a_time:
        moved = _counterparts([old.ends_at], old, new).get(old.ends_at) if ends_on_a_time else None
        last_day = local(old.ends_at, old.zone)
        if last_day.time() == time(23, 59, 59):
            moved = from_datetime(last_day.replace(tzinfo=new.zone))
        until = max(moved or old.ends_at, new.leftover or 0)
        return replace(new, until=until, ends_at=until)
    had = {each.at for each in opened.occurrences if each.state}
    left = sum(at not in had for at in old.times_after(max(opened.reached, min(now, turn or now) - 1)))
    counted = _ending(replace(new, days_off=old.days_off), left, reached, taken)
    return replace(counted, days_off=new.days_off)


def _ending(timetable: Timetable, count: int | None, reached: int, taken: Collection[int]) -> Timetable:
    """Ends it with its `until`, or after `count` more times that are open, whichever comes first."""
    timetable = replace(timetable, ends_at=timetable.until)
    if count is None:
        return timetable
    last = reached
    for at in timetable.times_after(reached):
        # A skip that follows the last open time stays within the end, so that it can be undone.
        if at not in taken and (count := count - 1) < 0:
            break
        if (last := at) > reached + MOST_YEARS_COUNTED * 366 * DAY:
            raise BadInput(
                f"The times that are left would take over {MOST_YEARS_COUNTED} years",
                f"give the series a new end with {argument('until')} or {argument('count')}",
            )
    return replace(timetable, ends_at=last)
