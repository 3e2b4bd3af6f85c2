"""How polls are spaced where no limit is known."""

import asyncio
from collections import Counter

from dispatch.model.clock import Clock
from dispatch.station.pacing import Pacer, Priority


async def test_polls_leave_singly_at_first_and_then_in_small_groups_at_the_same_pace(monkeypatch):
    pacer, waits = Pacer(None, Clock(0)), []

    async def note(seconds):
        waits.append(round(seconds * 1000))

    with monkeypatch.context() as patch:
        patch.setattr(asyncio, "sleep", note)
        patch.setattr(asyncio.get_running_loop(), "time", lambda: 0.001)
        for _ in range(2000):
            await pacer.admit(Priority.SYNC)

    assert waits[:1000] == list(range(0, 4000, 4))
    assert set(Counter(waits[1000:]).values()) == {8}
    assert 7900 < waits[-1] < 8000
