"""The courier of messages: it takes them to the holder's Station."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

import orjson

from dispatch.account.siblings import find_sibling_message
from dispatch.model.allowance import REQUESTS_PER_MESSAGE, Priority
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, Finish, Frozen, ScopeCheck, State, Verdict, Wait
from dispatch.model.entries import Entry, EntryStatus, Sighting, open_entry
from dispatch.model.holders import Holder
from dispatch.model.mirror import PLAN_DELETED
from dispatch.model.outcomes import DEVICE_REFUSALS, Accepted, Outcome, Result, Setback, held_back
from dispatch.model.policy import SCOPE_LIFETIME, SCOPE_LIFETIME_WHEN_SHORT
from dispatch.model.retries import backoff
from dispatch.pipeline.confirm import Confirmer
from dispatch.pipeline.courier import PLAN_DAMAGED, Confirmed
from dispatch.ports.calls import call_store
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.encoding import digest
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, SignedEvent, load_signed_event, sign_event
from dispatch.protocol.messages import has_plaintext
from dispatch.protocol.plans import Plan
from dispatch.protocol.snapshots import PLAINTEXT_NOT_ALLOWED
from dispatch.runtime.services import Services
from dispatch.station import events
from dispatch.station.realm_reads import NO_SNAPSHOT, SNAPSHOT_TOO_LARGE
from dispatch.station.realms import UNRESOLVED, USABLE_WHEN_SHORT, Found, ScopeFinder
from dispatch.station.session import Session
from dispatch.station.stored_scopes import StoredScopes

# Only a person can end these waits, so their retries are this many times further apart than others.
_SLOWER_RETRIES = {PLAINTEXT_NOT_ALLOWED: 5, SNAPSHOT_TOO_LARGE.reason: 5}


class MessageCourier:
    def __init__(
        self, services: Services, claim: Claim, session: Session, count_due: Callable[[], int]
    ) -> None:
        self._services = services
        self._claim = claim
        self._session = session
        self._scopes = ScopeFinder(session, StoredScopes(services.store, claim.holder.id, claim))
        self._confirmer = Confirmer(session, count_due)
        # For each delivery, the scope check that its next submit rests on, and how old that may be by then.
        self._cleared: dict[int, tuple[ScopeCheck, int]] = {}

    def requests_for(self, delivery: Delivery) -> int:
        if self._can_make_do(delivery.scope):
            return REQUESTS_PER_MESSAGE
        return REQUESTS_PER_MESSAGE + self._scopes.requests_for(delivery.scope)

    def slot(self) -> AbstractAsyncContextManager[object]:
        return self._session.link.delivery_slot()

    async def warm_up(self, delivery: Delivery) -> None:
        if await self._session.link.verify(self._session.holder) is None and isinstance(delivery.plan, Plan):
            await self._scope_if_there_is_room(delivery.plan.strand_id, delivery.scope)

    async def confirm(self, delivery: Delivery) -> Confirmed | Verdict | Setback:
        if not isinstance(plan := delivery.plan, Plan):
            return PLAN_DAMAGED
        # The scope comes first, because it may be slow and the confirm has to be fresh.
        found = await self._scope_for_submit(plan.strand_id, delivery)
        if isinstance(found, Setback) and found not in NO_SNAPSHOT:
            return found
        scope = delivery.scope if isinstance(found, Setback) else found
        if isinstance(reading := await self._confirmer.read(delivery), Setback):
            return reading
        entry = reading.entry
        if entry.revision > delivery.revision:
            if (sighting := await self._mirror(entry)).status is EntryStatus.UNREADABLE:
                return Finish(State.FAILED, sighting.reason)
            return Wait() if entry.live else await self._explain_absence(plan, scope)
        if entry.revision < delivery.revision or not entry.live:
            return Setback(Result.RETRYABLE, "revision_stale")
        if not isinstance(found, ScopeCheck):
            return self._wait(delivery, found.reason if found else UNRESOLVED)
        refusal = found.strand.refusal(has_plaintext(plan.payload), self._services.clock.now())
        if refusal == PLAINTEXT_NOT_ALLOWED:
            return self._wait(delivery, refusal)
        if refusal:
            return Finish(State.FAILED, refusal)
        return Confirmed(reading.began_at, plan.as_event(self._session.holder.account, found.strand.scope))

    def author(self, confirmed: Confirmed) -> Frozen:
        event = sign_event(confirmed.draft, self._session.holder.signer)
        return Frozen(event.body, digest(event.body), event.event_id, event.message_id)

    def is_intact(self, frozen: Frozen) -> bool:
        try:
            return load_signed_event(frozen.body, frozen.event_id or "").message_id == frozen.message_id
        except ProtocolError:
            return False

    async def clear_for_retry(self, delivery: Delivery, frozen: Frozen) -> Verdict | Setback | None:
        event, reading = _event_of(frozen), await self._confirmer.read(delivery)
        if isinstance(reading, Setback):
            # The plan was confirmed at the freeze, so a failed read matters only if the submit would fail alike.
            if reading.result in (Result.THROTTLED, Result.UNAUTHORIZED):
                return reading
        elif not reading.entry.live and reading.entry.revision > delivery.revision:
            await self._mirror(reading.entry)
            if isinstance(commit := await events.read_back(self._session, event.event_id), Setback):
                return commit
            return Finish(State.SENT) if commit else Finish(State.CANCELLED, PLAN_DELETED)
        obstacle = await self._check_scope_again(delivery, event.envelope)
        if isinstance(obstacle, Wait) and delivery.may_have_landed:
            # No retry will show whether the message has arrived, and its Strand's later messages wait behind it.
            return Finish(State.SENT) if await self._has_landed(event.event_id) else obstacle
        return obstacle

    async def submit(self, delivery: Delivery, frozen: Frozen) -> Outcome:
        event, used = _event_of(frozen), self._session.holder
        scope_ref, payload = event.envelope["scope_ref"], event.envelope["payload"]
        # Since the look-up, the confirm and the database have taken their time, and news may have come.
        cleared = self._cleared.pop(delivery.pk, None)
        if has_plaintext(payload) and not (cleared and self._scopes.still_holds(*cleared)):
            return held_back("scope_outdated", self._services.policy.retry_base)
        outcome = await events.submit(self._session, event)
        if isinstance(outcome, Accepted):
            return outcome
        if outcome.reason == "duplicate_conflict":
            # The same Event under another proof: most likely the holder's own app got there first.
            if await self._has_landed(event.event_id):
                return Accepted(Result.DUPLICATE, outcome.reason)
            return Setback(Result.UNKNOWN, outcome.reason)
        scope = Scope(scope_ref["realm_id"], scope_ref.get("circle_id"))
        if outcome.reason == "mls_activation_required":
            self._session.link.encrypted_scopes.add(scope)
        if outcome.reason in ("conflict", "mls_activation_required") and has_plaintext(payload):
            # A conflict has several meanings, and one is that the Realm no longer takes plaintext.
            await self._scopes.distrust(payload["strand_id"], scope)
        if _belongs_to_event(outcome, event, delivery, used):
            return Setback(Result.REJECTED, outcome.reason)
        is_mended = await self._session.mend(used, outcome) and self._session.holder.bundle != used.bundle
        return replace(outcome, mended=is_mended)

    async def resolve_unknown(self, delivery: Delivery, finish: Finish) -> Finish:
        event_id = delivery.frozen and delivery.frozen.event_id
        if event_id and not self._session.holder.is_refused and await self._has_landed(event_id):
            return Finish(State.SENT)
        return Finish(State.UNKNOWN, finish.reason)

    def close(self) -> None:
        self._confirmer.close()

    async def _has_landed(self, event_id: str) -> bool:
        return isinstance(await events.read_back(self._session, event_id), dict)

    def _wait(self, delivery: Delivery, reason: str) -> Wait:
        """The trouble is one Realm's, so it is not charged to the retry budget of the holder's other messages."""
        base = self._services.policy.retry_base * _SLOWER_RETRIES.get(reason, 1)
        return Wait(self._services.clock.now() + backoff(delivery.failures, base), reason, failed=True)

    async def _scope_for_submit(self, strand_id: str, delivery: Delivery) -> Found:
        found = await self._scope(strand_id, _unless_waited_on(delivery))
        if isinstance(found, ScopeCheck):
            lifetime = SCOPE_LIFETIME if self._scopes.is_usable(found) else SCOPE_LIFETIME_WHEN_SHORT
            self._cleared[delivery.pk] = found, lifetime
        return found

    async def _scope(self, strand_id: str, known: ScopeCheck | None) -> Found:
        if not self._can_make_do(known):
            return await self._scopes.refresh(strand_id, known)
        scope = await self._scope_if_there_is_room(strand_id, known)
        if isinstance(scope, Setback) and scope.held_back:
            return await self._scopes.refresh(strand_id, known, USABLE_WHEN_SHORT)
        return scope

    def _can_make_do(self, known: ScopeCheck | None) -> bool:
        """Whether the scope check is recent enough for a Station whose allowance has no room for a newer one."""
        return self._session.link.pacer.limit is not None and self._scopes.is_usable(known, USABLE_WHEN_SHORT)

    async def _scope_if_there_is_room(self, strand_id: str, known: ScopeCheck | None) -> Found:
        if self._scopes.has_answer(strand_id, known):
            return await self._scopes.refresh(strand_id, known)
        requests = self._scopes.requests_for(known)
        async with self._session.admission(requests, priority=Priority.LOOKUP, patient=False) as setback:
            return setback or await self._scopes.refresh(strand_id, known)

    async def _mirror(self, entry: Entry) -> Sighting:
        holder = self._session.holder
        sighting = open_entry(holder, entry)
        await call_store(self._services.store.mirror, holder.id, [sighting], self._claim)
        return sighting

    async def _explain_absence(self, plan: Plan, scope: ScopeCheck | None) -> Finish | Setback:
        found = await find_sibling_message(self._session, plan, scope)
        if isinstance(found, Setback):
            return found
        return Finish(State.SENT, event_id=found) if found else Finish(State.CANCELLED, PLAN_DELETED)

    async def _check_scope_again(self, delivery: Delivery, envelope: JsonObject) -> Verdict | Setback | None:
        if not has_plaintext(payload := envelope["payload"]):
            return None
        scope = await self._scope_for_submit(payload["strand_id"], delivery)
        if isinstance(scope, Setback):
            return self._wait(delivery, scope.reason) if scope in NO_SNAPSHOT else scope
        if scope is None:
            return self._wait(delivery, UNRESOLVED)
        if scope.strand.encrypted:
            return Finish(State.FAILED, "scope_encrypted")
        # The answer is about where the Strand is now, and the frozen Event names where it was.
        if scope.strand.scope.as_json() != envelope["scope_ref"]:
            return Finish(State.FAILED, "scope_changed")
        if self._services.clock.now() >= scope.strand.plaintext_until:
            return self._wait(delivery, PLAINTEXT_NOT_ALLOWED)
        return None


def _unless_waited_on(delivery: Delivery) -> ScopeCheck | None:
    """Returns the delivery's scope check, marked as outdated if it has been waiting for the Realm's setting."""
    if delivery.scope and delivery.failures and delivery.reason == PLAINTEXT_NOT_ALLOWED:
        return replace(delivery.scope, checked_at=0)
    return delivery.scope


def _event_of(frozen: Frozen) -> SignedEvent:
    envelope = orjson.loads(frozen.body)
    return SignedEvent(envelope["event_id"], frozen.body, envelope)


def _belongs_to_event(refusal: Setback, event: SignedEvent, delivery: Delivery, holder: Holder) -> bool:
    """Whether a device was refused for what this one Event says, so that the holder's others can go on."""
    if refusal.reason not in DEVICE_REFUSALS:
        return False
    if event.envelope["producer_proof"]["verification_method"] != holder.signer.verification_method:
        return True
    return refusal.reason == "device_unauthorized" and delivery.due_at < holder.device_added_at
