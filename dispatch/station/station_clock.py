"""What time it is at one Station, followed locally so that a step of the database's clock shows at once."""

import time

from dispatch.model.clock import TOLERATED_SKEW, Clock
from dispatch.station.answers import clock_skew
from dispatch.station.transport import Reply
from dispatch.when.durations import HOUR

# A Station that has been silent for this long must not keep its holders' reminders waiting for ever.
_READING_LIFETIME = HOUR
# How long a process waits for its first reading, in multiples of the first retry's wait.
_FIRST_READING_WITHIN = 120
# Linux's monotonic clock stands still while the machine is suspended, which would read as skew.
_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class StationClock:
    """A proof that the Station accepts is the best evidence, since a `Date` header may be a proxy's."""

    def __init__(self, database_clock: Clock) -> None:
        self._database_clock = database_clock
        # The Station's time less this machine's uptime.
        self._offset: int | None = None
        self._is_proven = False
        self._read_at = _uptime()

    @property
    def skew(self) -> int | None:
        """How far the Station is ahead of the database. Zero while they agree, and None until that is known."""
        if _uptime() - self._read_at > _READING_LIFETIME:
            return 0
        if self._offset is None:
            return None
        skew = self._offset - self.database_offset()
        return skew if abs(skew) > TOLERATED_SKEW else 0

    @property
    def disagrees(self) -> bool:
        return bool(self.skew)

    def is_in_doubt(self, retry_base: int) -> bool:
        """Before the first reading, a clock is doubted for a while after the start, and once it has stepped."""
        if (skew := self.skew) is None:
            is_new = _uptime() - self._read_at < _FIRST_READING_WITHIN * retry_base
            return is_new or self._database_clock.has_ever_stepped
        return bool(skew)

    def now(self) -> int:
        return self._database_clock.now() + (self.skew or 0)

    def has_reached(self, instant: int) -> bool:
        """False for an instant that the database's clock has passed only by being ahead of the Station's."""
        return not self.disagrees or instant <= self.now()

    def database_offset(self) -> int:
        """Read this as a request leaves, since the database's clock may step before a long poll is answered."""
        return self._database_clock.now() - _uptime()

    def note_accepted_proof(self, database_offset: int) -> None:
        self._offset, self._is_proven, self._read_at = database_offset, True, _uptime()

    def note_refused_proof(self, reply: Reply) -> None:
        self._note_date(reply)

    def note_description(self, reply: Reply) -> None:
        is_proven = self._is_proven and _uptime() - self._read_at <= _READING_LIFETIME
        if self.disagrees or not is_proven:
            self._note_date(reply)

    def _note_date(self, reply: Reply) -> None:
        if (offset := clock_skew(reply, _uptime())) is not None:
            self._offset, self._is_proven, self._read_at = offset, False, _uptime()


def _uptime() -> int:
    return time.clock_gettime_ns(_UPTIME) // 1_000_000
