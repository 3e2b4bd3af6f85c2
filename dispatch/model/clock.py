"""The database's clock, followed locally so that reading it costs no query."""

import asyncio
import time
from collections import deque

# The quickest recent reading is the best one, but clocks drift.
_READING_LIFETIME = 10_000
# A Station refuses a proof that is dated 30 s from its own time. A smaller error stops nothing.
TOLERATED_SKEW = 25_000
_LONGEST_NAP_SECONDS = 2


class Clock:
    """Whatever this clock calls due is due: a reading is stamped on arrival, so the estimate can only lag."""

    def __init__(self, database_now: int) -> None:
        self._readings: deque[tuple[float, float]] = deque(maxlen=5)
        self._offset = database_now - time.monotonic() * 1000
        self.has_ever_stepped = False
        self.observe(database_now)

    def observe(self, database_now: int) -> int:
        """Returns how far the database's clock has stepped, which is zero for anything but a large step."""
        arrived = time.monotonic() * 1000
        if has_stepped := abs(step := int(database_now - arrived - self._offset)) > TOLERATED_SKEW:
            self._readings.clear()
            self.has_ever_stepped = True
        self._readings.append((arrived, database_now - arrived))
        self._offset = max(offset for at, offset in self._readings if arrived - at < _READING_LIFETIME)
        return step if has_stepped else 0

    def now(self) -> int:
        return int(time.monotonic() * 1000 + self._offset)

    async def sleep_until(self, instant: int) -> None:
        """Sleep in short naps, since the clock may step meanwhile."""
        while (remaining := instant - self.now()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(min(remaining / 1000, _LONGEST_NAP_SECONDS))
