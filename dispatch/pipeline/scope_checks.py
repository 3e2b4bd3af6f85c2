"""The look at a message's scope that each of its submits rests on."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from dispatch.model.allowance import Priority
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, Finish, ScopeCheck, State, Verdict, Wait
from dispatch.model.outcomes import Setback
from dispatch.model.policy import SCOPE_LIFETIME, SCOPE_LIFETIME_WHEN_SHORT
from dispatch.model.retries import backoff
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.events import Scope
from dispatch.protocol.messages import has_plaintext
from dispatch.protocol.snapshots import PLAINTEXT_NOT_ALLOWED
from dispatch.runtime.services import Services
from dispatch.station.realm_reads import NO_SNAPSHOT, SNAPSHOT_TOO_LARGE
from dispatch.station.realms import UNRESOLVED, USABLE_WHEN_SHORT, Found, ScopeFinder
from dispatch.station.session import Session
from dispatch.station.stored_scopes import StoredScopes

FOUND_ENCRYPTED = Finish(State.FAILED, "scope_encrypted")

# Only a person can end these waits, so their retries are this many times further apart than others.
_SLOWER_RETRIES = {PLAINTEXT_NOT_ALLOWED: 5, SNAPSHOT_TOO_LARGE.reason: 5}


class ScopeChecks:
    def __init__(
        self,
        services: Services,
        claim: Claim,
        session: Session,
        was_joined: Callable[[Scope], Awaitable[bool]],
    ) -> None:
        self._was_joined = was_joined
        self._services = services
        self._session = session
        self._finder = ScopeFinder(session, StoredScopes(services.store, claim.holder.id, claim))
        # For each delivery, the scope check that its next submit rests on, and how old that may be by then.
        self._cleared: dict[int, tuple[ScopeCheck, int]] = {}

    def requests_for(self, known: ScopeCheck | None) -> int:
        return 0 if self._can_make_do(known) else self._finder.requests_for(known)

    async def find_for_submit(self, strand_id: str, delivery: Delivery) -> Found:
        found = await self._find(strand_id, _unless_waited_on(delivery))
        if isinstance(found, ScopeCheck) and not found.strand.encrypted:
            if await self._was_joined(found.strand.scope):
                # Encryption is never turned off, so a snapshot without the group is stale or false.
                return replace(found, strand=replace(found.strand, encrypted=True))
            lifetime = SCOPE_LIFETIME if self._finder.is_usable(found) else SCOPE_LIFETIME_WHEN_SHORT
            self._cleared[delivery.pk] = found, lifetime
        return found

    async def find_if_there_is_room(self, strand_id: str, known: ScopeCheck | None) -> Found:
        if self._finder.has_answer(strand_id, known):
            return await self._finder.refresh(strand_id, known)
        requests = self._finder.requests_for(known)
        async with self._session.admission(requests, priority=Priority.LOOKUP, patient=False) as setback:
            return setback or await self._finder.refresh(strand_id, known)

    async def check_again(self, delivery: Delivery, envelope: JsonObject) -> Verdict | Setback | None:
        """What stands in the way of sending a frozen Event's plaintext once more."""
        if not has_plaintext(payload := envelope["payload"]):
            return None
        scope = await self.find_for_submit(payload["strand_id"], delivery)
        if isinstance(scope, Setback):
            return self.wait(delivery, scope.reason) if scope in NO_SNAPSHOT else scope
        if scope is None:
            return self.wait(delivery, UNRESOLVED)
        if scope.strand.encrypted:
            return FOUND_ENCRYPTED
        # The answer is about where the Strand is now, and the frozen Event names where it was.
        if scope.strand.scope.as_json() != envelope["scope_ref"]:
            return Finish(State.FAILED, "scope_changed")
        if self._services.clock.now() >= scope.strand.plaintext_until:
            return self.wait(delivery, PLAINTEXT_NOT_ALLOWED)
        return None

    def is_still_clear(self, delivery: Delivery) -> bool:
        """Since the look-up, the confirm and the database have taken their time, and news may have come."""
        cleared = self._cleared.pop(delivery.pk, None)
        return cleared is not None and self._finder.still_holds(*cleared)

    async def distrust(self, strand_id: str, scope: Scope) -> None:
        await self._finder.distrust(strand_id, scope)

    def wait(self, delivery: Delivery, reason: str) -> Wait:
        """The trouble is one Realm's, so it is not charged to the retry budget of the holder's other messages."""
        base = self._services.policy.retry_base * _SLOWER_RETRIES.get(reason, 1)
        return Wait(self._services.clock.now() + backoff(delivery.failures, base), reason, failed=True)

    async def _find(self, strand_id: str, known: ScopeCheck | None) -> Found:
        if not self._can_make_do(known):
            return await self._finder.refresh(strand_id, known)
        scope = await self.find_if_there_is_room(strand_id, known)
        if isinstance(scope, Setback) and scope.held_back:
            return await self._finder.refresh(strand_id, known, USABLE_WHEN_SHORT)
        return scope

    def _can_make_do(self, known: ScopeCheck | None) -> bool:
        """Whether the scope check is recent enough for a Station whose allowance has no room for a newer one."""
        return self._session.link.pacer.limit is not None and self._finder.is_usable(known, USABLE_WHEN_SHORT)


def _unless_waited_on(delivery: Delivery) -> ScopeCheck | None:
    """Returns the delivery's scope check, marked as outdated if it has been waiting for the Realm's setting."""
    if delivery.scope and delivery.failures and delivery.reason == PLAINTEXT_NOT_ALLOWED:
        return replace(delivery.scope, checked_at=0)
    return delivery.scope
