"""One input, read against the clock: from what a wall clock shows to an instant, or to a refusal with choices."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from dispatch.errors import BadInput
from dispatch.protocol.timestamps import from_datetime, to_datetime
from dispatch.when.dates import Calendar
from dispatch.when.durations import quote
from dispatch.when.zones import either

LAST_INSTANT = from_datetime(datetime.max.replace(tzinfo=UTC))

_ALWAYS_VALID = ("now", "in 1h")


@dataclass(frozen=True, slots=True)
class Reading:
    """Its datetimes are naive."""

    # As it was typed.
    text: str
    now: int
    zone: tzinfo
    # Differs from `zone` when the input names its own.
    default_zone: tzinfo
    # A series may start at a time that the clocks skip or repeat.
    repeats: bool = False
    allows_past: bool = False

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.wall(self.now).date(), self.allows_past)

    def wall(self, instant: int) -> datetime:
        return local(instant, self.zone).replace(tzinfo=None, fold=0)

    def instants(self, wall: datetime) -> list[int]:
        """By the offsets before and after a clock change: rising if repeated, falling if skipped."""
        return [from_datetime(wall.replace(tzinfo=self.zone, fold=fold)) for fold in (0, 1)]

    def upcoming(self, wall: datetime, step_days: int) -> datetime:
        while max(self.instants(wall)) <= self.now:
            wall += timedelta(step_days)
        return wall

    def only_instant(self, walls: list[datetime]) -> int:
        if len(walls) > 1:
            raise self.refusal("is ambiguous", walls)
        first, second = self.instants(walls[0])
        if max(first, second) < self.now and not self.allows_past:
            raise self.refusal("is in the past", [self._probably_meant(walls[0])], "now")
        if self.repeats and (first >= self.now or self.allows_past):
            return first
        if first < second:
            raise self.refusal(f"happens twice in {self.zone}, as the clocks go back", walls)
        if first > second:
            raise self.refusal(f"is skipped in {self.zone}, as the clocks go forward", walls)
        return first

    def refusal(self, cause: str, walls: Iterable[datetime], *others: str) -> BadInput:
        choices = [*self.spellings(walls), *others] or _ALWAYS_VALID
        return BadInput(f"{quote(self.text)} {cause}", f"write {either(choices)}")

    def spellings(self, walls: Iterable[datetime]) -> list[str]:
        """The plainest inputs that name exactly these times, and would be accepted."""
        instants = sorted({instant for wall in walls for instant in self.instants(wall)})
        least = -LAST_INSTANT if self.allows_past else self.now
        return [self._spell(instant) for instant in instants if least <= instant <= LAST_INSTANT]

    def _probably_meant(self, past: datetime) -> datetime:
        """A recent time suggests a slip of the day, and an older one a slip of the year."""
        upcoming = self.upcoming(datetime.combine(self.calendar.today, past.time()), 1)
        if timedelta(7) < upcoming - past < timedelta(365):
            with suppress(ValueError):
                return past.replace(year=past.year + 1)
        return upcoming

    def _spell(self, instant: int) -> str:
        shown = local(instant, self.zone)
        precision = "milliseconds" if shown.microsecond else "seconds" if shown.second else "minutes"
        if shown.tzinfo is self.default_zone and self.instants(shown) == [instant, instant]:
            return shown.replace(tzinfo=None).isoformat(" ", precision)
        # Without its T, 01:30-04:00 would look like a range.
        return shown.isoformat("T" if (shown.utcoffset() or timedelta()) < timedelta() else " ", precision)


def local(instant: int, zone: tzinfo) -> datetime:
    try:
        return to_datetime(instant).astimezone(zone)
    except OverflowError:
        # East of Greenwich, the last hours of 9999 have no local date.
        return to_datetime(instant)
