"""Finding out whether a Station demands signed requests, which its description does not say.

A sovereign Station refuses an unsigned request in the same words as a dead grant. Always signing is
no answer: every Station verifies a signature, so a proxy that broke one would lock everybody out.
"""

import asyncio
from collections.abc import Awaitable
from typing import Protocol

from dispatch.log import log
from dispatch.model.clock import Clock
from dispatch.model.outcomes import Setback
from dispatch.station.answers import may_lack_signature, problem_code
from dispatch.station.transport import Reply
from dispatch.when.durations import MINUTE, SECOND

_RECHECK_EVERY = 5 * MINUTE
_SHORTEST_PATIENCE = SECOND // 4
_LONGEST_PATIENCE = SECOND
# A scout may learn nothing, for example because its own grant is dead.
_SCOUTS = 3

# When each Station that demands signatures is next tried without one, by its address and service id.
# Links do not keep this, because enrolling and adding a holder each make a link of their own.
_recheck_at: dict[tuple[str, str], int] = {}


class Request(Protocol):
    def __call__(self, *, signed: bool, urgent: bool = False) -> Awaitable[Reply | Setback]: ...


class SigningMode:
    """One request at a time, the scout, finds out for all holders. The others wait for it briefly."""

    def __init__(self, url: str, clock: Clock) -> None:
        # How long a refusal can take to arrive, in milliseconds.
        self.patience = _SHORTEST_PATIENCE
        self.recheck_every = _RECHECK_EVERY
        self._station = (url, "")
        self._clock = clock
        self._scouts_left = _SCOUTS
        self._signed_scouts = 0
        self._may_go = asyncio.Event()
        self._may_go.set()
        self._timer: asyncio.TimerHandle | None = None

    def note_description(self, service_id: str, round_trip: int) -> None:
        self._station = (self._station[0], service_id)
        self.patience = min(_SHORTEST_PATIENCE + 2 * max(0, round_trip), _LONGEST_PATIENCE)

    @property
    def is_demanded(self) -> bool:
        return self._station in _recheck_at

    async def send(self, request: Request) -> Reply | Setback:
        """Make a request that is safe to repeat, and repeat it once if it was refused in the wrong mode."""
        await self._may_go.wait()
        while self._scouts_left and not self._may_go.is_set():
            await self._may_go.wait()
        if self.is_demanded:
            return await self._send_to_sovereign(request)
        if self._signed_scouts:
            return await self._follow_signed_scout(request)
        if not self._scouts_left:
            return await self._send_unsigned_first(request, is_scout=False)
        self._make_others_wait()
        try:
            reply = await self._send_unsigned_first(request, is_scout=True)
        finally:
            self._may_go.set()
        if not (isinstance(reply, Setback) and reply.held_back):
            self._scouts_left = max(0, self._scouts_left - 1)
        return reply

    async def _send_unsigned_first(self, request: Request, is_scout: bool) -> Reply | Setback:
        reply = await request(signed=False)
        if _is_success(reply):
            self._scouts_left = 0
        if not self._is_refused(reply):
            return reply
        if self.is_demanded or not (is_scout or self._may_go.is_set()):
            return self._learn_from_signed(await request(signed=True))
        self._make_others_wait()
        self._signed_scouts += 1
        try:
            # The repeat is urgent, or a full allowance could admit the unsigned request every time and never this one.
            return self._learn_from_signed(await request(signed=True, urgent=True))
        finally:
            self._signed_scouts -= 1
            self._may_go.set()

    async def _follow_signed_scout(self, request: Request) -> Reply | Setback:
        """The scout's refusal is overdue, so it is probably a long poll whose signature was accepted."""
        reply = await request(signed=True)
        if self._is_refused(reply) and not self.is_demanded:
            return await request(signed=False)
        return self._learn_from_signed(reply) if _is_success(reply) else reply

    async def _send_to_sovereign(self, request: Request) -> Reply | Setback:
        if self._clock.now() < _recheck_at.get(self._station, 0):
            return await request(signed=True)
        _recheck_at[self._station] = self._clock.now() + self.recheck_every
        reply = await request(signed=False)
        if _is_success(reply):
            _recheck_at.pop(self._station, None)
            log.info("signing_stopped", station=self._station[0])
        return await request(signed=True) if self._is_refused(reply) else reply

    def _learn_from_signed(self, reply: Reply | Setback) -> Reply | Setback:
        if _got_in(reply) and not self.is_demanded:
            log.info("signing_started", station=self._station[0])
            _recheck_at[self._station] = self._clock.now() + self.recheck_every
            self._stop_waiting()
        return reply

    def _is_refused(self, reply: Reply | Setback) -> bool:
        return isinstance(reply, Reply) and may_lack_signature(reply, self._clock.now())

    def _make_others_wait(self) -> None:
        """The wait is bounded, because the scout may be a long poll, or may hang."""
        if self._timer:
            self._timer.cancel()
        self._may_go.clear()
        self._timer = asyncio.get_running_loop().call_later(self.patience / 1000, self._stop_waiting)

    def _stop_waiting(self) -> None:
        if not self._may_go.is_set():
            self._scouts_left = 0
            self._may_go.set()


def _got_in(reply: Reply | Setback) -> bool:
    """A refusal without a problem document may be a proxy's, and may be for the very signature."""
    if not isinstance(reply, Reply) or reply.status >= 500 or reply.status in (401, 408, 429):
        return False
    return _is_success(reply) or problem_code(reply.json()) is not None


def _is_success(reply: Reply | Setback) -> bool:
    return isinstance(reply, Reply) and reply.status < 300
