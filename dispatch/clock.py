import asyncio
import time
from collections import deque

# The quickest recent reading is the best one, but clocks drift.
_READING_LIFETIME = 10_000


class Clock:
    """The database's clock, followed locally so that reading it costs no query.

    A reading is stamped when it arrives, which is after it was taken. The estimate can therefore lag
    the database but not lead it, and whatever it calls due is due.
    """

    def __init__(self, database_now: int) -> None:
        self._readings: deque[tuple[float, float]] = deque(maxlen=5)
        self.observe(database_now)

    def observe(self, database_now: int) -> None:
        arrived = time.monotonic() * 1000
        self._readings.append((arrived, database_now - arrived))
        self._offset = max(offset for at, offset in self._readings if arrived - at < _READING_LIFETIME)

    def now(self) -> int:
        return int(time.monotonic() * 1000 + self._offset)

    async def sleep_until(self, instant: int) -> None:
        while (remaining := instant - self.now()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(remaining / 1000)
