"""The two ways in which a process keeps its claims alive."""

import asyncio
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from dispatch.model.claims import Claim
from dispatch.ports.calls import call_store, store_threads
from dispatch.runtime.services import Services

_ROUNDS_IN_A_LEASE = 4


@dataclass(slots=True)
class Leases:
    services: Services
    # Is told of a claim that no longer stands.
    lose: Callable[[Claim], None]
    report: Callable[[Exception], None]
    _round_has_failed: bool = False

    async def keep_renewing(self, claims: set[Claim]) -> None:
        """No round of renewals waits for its results, or one locked holder would cost the others their leases."""
        renew = self.services.new_renewer()
        renewals: dict[Claim, asyncio.Future[bool]] = {}
        while True:
            await self._await_round()
            renewals = {claim: renewal for claim, renewal in renewals.items() if not renewal.done()}
            self._round_has_failed = False
            for claim in claims - renewals.keys():
                renewals[claim] = renew(claim)
                renewals[claim].add_done_callback(partial(self._note_renewal, claim))

    async def keep_beating(self, claims: Collection[Claim]) -> None:
        """One row keeps any number of claims. With none left the beat stops, which also frees any that strayed."""
        services, heartbeat = self.services, secrets.randbits(63)
        while True:
            await self._await_round()
            if not (kept := list(claims)):
                continue
            try:
                with store_threads(services.urgent_threads):
                    standing = await call_store(services.store.beat, heartbeat, kept, services.policy.lease)
            except Exception as error:
                self.report(error)
                continue
            for claim, stands in zip(kept, standing, strict=True):
                if not stands:
                    self.lose(claim)

    async def _await_round(self) -> None:
        await asyncio.sleep(self.services.policy.lease / 1000 / _ROUNDS_IN_A_LEASE)

    def _note_renewal(self, claim: Claim, renewal: asyncio.Future[bool]) -> None:
        try:
            if not (renewal.cancelled() or renewal.result()):
                self.lose(claim)
        except Exception as error:
            # An outage fails every claim's renewal, and is reported once a round.
            if not self._round_has_failed:
                self.report(error)
            self._round_has_failed = True
