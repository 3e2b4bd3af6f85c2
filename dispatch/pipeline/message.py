"""The courier of messages: it takes them to the holder's Station."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

import orjson

from dispatch.account.encryption import Clearance
from dispatch.account.siblings import find_sibling_message
from dispatch.model.allowance import REQUESTS_PER_MESSAGE
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, Finish, Frozen, ScopeCheck, State, Verdict, Wait
from dispatch.model.entries import Entry, EntryStatus, Sighting
from dispatch.model.groups import GROUP_BEHIND
from dispatch.model.holders import Holder
from dispatch.model.mirror import PLAN_DELETED
from dispatch.model.outcomes import DEVICE_REFUSALS, Accepted, Outcome, Result, Setback, held_back
from dispatch.pipeline.confirm import Confirmer
from dispatch.pipeline.courier import PLAN_DAMAGED, Confirmed
from dispatch.pipeline.encrypted import NOW_ENCRYPTED, Encryption
from dispatch.pipeline.scope_checks import FOUND_ENCRYPTED, ScopeChecks
from dispatch.ports.calls import call_store
from dispatch.protocol.encoding import digest
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope, SignedEvent, load_signed_event, sign_event
from dispatch.protocol.messages import has_plaintext
from dispatch.protocol.plans import Plan
from dispatch.protocol.snapshots import PLAINTEXT_NOT_ALLOWED
from dispatch.runtime.services import Services
from dispatch.station import events
from dispatch.station.realm_reads import NO_SNAPSHOT
from dispatch.station.realms import UNRESOLVED
from dispatch.station.session import Session

_CANCELLED = Finish(State.CANCELLED, PLAN_DELETED)
_SENT_AS_ANOTHER = "successor_found"


class MessageCourier:
    def __init__(
        self, services: Services, claim: Claim, session: Session, count_due: Callable[[], int]
    ) -> None:
        self._services = services
        self._claim = claim
        self._session = session
        self._encryption = Encryption(services, claim, session)
        self._scopes = ScopeChecks(services, claim, session, self._encryption.was_joined)
        self._confirmer = Confirmer(session, count_due)

    async def requests_for(self, delivery: Delivery) -> int:
        requests, known = REQUESTS_PER_MESSAGE, delivery.scope
        if known and self._encryption.applies(delivery, known.strand):
            requests += await self._encryption.requests_for(delivery, known.strand)
        return requests + self._scopes.requests_for(known)

    def slot(self) -> AbstractAsyncContextManager[object]:
        return self._session.link.delivery_slot()

    async def warm_up(self, delivery: Delivery) -> None:
        if await self._session.link.verify(self._session.holder) is None and isinstance(delivery.plan, Plan):
            found = await self._scopes.find_if_there_is_room(delivery.plan.strand_id, delivery.scope)
            known = found if isinstance(found, ScopeCheck) else delivery.scope
            if known and self._encryption.applies(delivery, known.strand):
                await self._encryption.warm_up(known.strand)

    async def confirm(self, delivery: Delivery) -> Confirmed | Verdict | Setback:
        if not isinstance(plan := delivery.plan, Plan):
            return PLAN_DAMAGED
        # The scope and its keys come first, because they may be slow and the confirm has to be fresh.
        found = await self._scopes.find_for_submit(plan.strand_id, delivery)
        if isinstance(found, Setback) and found not in NO_SNAPSHOT:
            return found
        cleared = None
        if isinstance(found, ScopeCheck) and self._encryption.applies(delivery, found.strand):
            cleared = await self._encryption.clear(delivery, plan, found.strand)
            if isinstance(cleared, Setback) or (isinstance(cleared, Wait) and cleared.reason == GROUP_BEHIND):
                return cleared

        scope = delivery.scope if isinstance(found, Setback) else found
        if not isinstance(confirmed_at := await self._confirm_plan(delivery, plan, scope), int):
            return confirmed_at

        if not isinstance(found, ScopeCheck):
            return self._scopes.wait(delivery, found.reason if found else UNRESOLVED)
        if isinstance(cleared, Clearance):
            return self._encryption.draft(plan, found.strand.scope, cleared, confirmed_at)
        if cleared is not None:
            return cleared
        refusal = found.strand.refusal(has_plaintext(plan.payload), self._services.clock.now())
        if refusal == PLAINTEXT_NOT_ALLOWED:
            return self._scopes.wait(delivery, refusal)
        if refusal:
            return Finish(State.FAILED, refusal)
        return Confirmed(confirmed_at, plan.as_event(self._session.holder.account, found.strand.scope))

    def author(self, confirmed: Confirmed) -> Frozen:
        draft = confirmed.encrypt(confirmed.draft) if confirmed.encrypt else confirmed.draft
        event = sign_event(draft, self._session.holder.signer)
        return Frozen(event.body, digest(event.body), event.event_id, event.message_id, event.envelope)

    def is_intact(self, frozen: Frozen) -> bool:
        try:
            return load_signed_event(frozen.body, frozen.event_id or "").message_id == frozen.message_id
        except ProtocolError:
            return False

    async def clear_for_retry(self, delivery: Delivery, frozen: Frozen) -> Verdict | Setback | None:
        event = _event_of(frozen)
        if isinstance(is_deleted := await self._is_plan_deleted(delivery), Setback):
            return is_deleted
        if is_deleted:
            return await self._explain_deletion(delivery, event)
        obstacle = await self._scopes.check_again(delivery, event.envelope)
        if obstacle == FOUND_ENCRYPTED and self._encryption.is_possible(delivery):
            return await self._encryption.close(delivery, event, NOW_ENCRYPTED, was_refused=False)
        if isinstance(obstacle, Wait) and delivery.may_have_landed:
            # No retry will show whether the message has arrived, and its Strand's later messages wait behind it.
            return Finish(State.SENT) if await self._has_landed(event.event_id) else obstacle
        return obstacle

    async def submit(self, delivery: Delivery, frozen: Frozen) -> Outcome:
        event, used = _event_of(frozen), self._session.holder
        payload = event.envelope["payload"]
        if has_plaintext(payload) and not self._scopes.is_still_clear(delivery):
            return held_back("scope_outdated", self._services.policy.retry_base)
        outcome = await events.submit(self._session, event)
        if isinstance(outcome, Accepted):
            return outcome
        if outcome.reason == "duplicate_conflict":
            # The same Event under another proof: most likely the holder's own app got there first.
            if await self._has_landed(event.event_id):
                return Accepted(Result.DUPLICATE, outcome.reason)
            return Setback(Result.UNKNOWN, outcome.reason)
        scope = _scope_of(event)
        if outcome.reason == NOW_ENCRYPTED:
            self._session.link.encrypted_scopes.add(scope)
        if outcome.reason in ("conflict", NOW_ENCRYPTED) and has_plaintext(payload):
            # A conflict has several meanings, and one is that the Realm no longer takes plaintext.
            await self._scopes.distrust(payload["strand_id"], scope)
        if _belongs_to_event(outcome, event, delivery, used):
            return Setback(Result.REJECTED, outcome.reason)
        is_mended = await self._session.mend(used, outcome) and self._session.holder.bundle != used.bundle
        return replace(outcome, mended=is_mended)

    async def weigh_refusal(self, delivery: Delivery, frozen: Frozen, refusal: Setback) -> Verdict | Setback:
        if not self._encryption.is_possible(delivery):
            return refusal
        return await self._encryption.weigh_refusal(delivery, _event_of(frozen), refusal)

    async def resolve_unknown(self, delivery: Delivery, finish: Finish) -> Finish:
        event_id = delivery.frozen and delivery.frozen.event_id
        if event_id and not self._session.holder.is_refused and await self._has_landed(event_id):
            return Finish(State.SENT)
        return Finish(State.UNKNOWN, finish.reason)

    def close(self) -> None:
        self._confirmer.close()

    async def _has_landed(self, event_id: str) -> bool:
        return isinstance(await events.read_back(self._session, event_id), dict)

    async def _confirm_plan(
        self, delivery: Delivery, plan: Plan, scope: ScopeCheck | None
    ) -> int | Verdict | Setback:
        """Returns when the read began that showed the plan to stand."""
        if delivery.superseded:
            # The content was confirmed at the first freeze, and a later edit does not count.
            if isinstance(is_deleted := await self._is_plan_deleted(delivery), Setback):
                return is_deleted
            return (
                await self._explain_absence(delivery, plan, scope)
                if is_deleted
                else self._services.clock.now()
            )
        if isinstance(reading := await self._confirmer.read(delivery), Setback):
            return reading
        entry = reading.entry
        if entry.revision > delivery.revision:
            if (sighting := await self._mirror(entry)).status is EntryStatus.UNREADABLE:
                return Finish(State.FAILED, sighting.reason)
            return Wait() if entry.live else await self._explain_absence(delivery, plan, scope)
        if entry.revision < delivery.revision or not entry.live:
            return Setback(Result.RETRYABLE, "revision_stale")
        return reading.began_at

    async def _is_plan_deleted(self, delivery: Delivery) -> bool | Setback:
        if isinstance(reading := await self._confirmer.read(delivery), Setback):
            # The plan was confirmed at the freeze, so a failed read matters only if the submit would fail alike.
            return reading if reading.result in (Result.THROTTLED, Result.UNAUTHORIZED) else False
        if is_deleted := not reading.entry.live and reading.entry.revision > delivery.revision:
            await self._mirror(reading.entry)
        return is_deleted

    async def _mirror(self, entry: Entry) -> Sighting:
        sighting = self._session.sight(entry)
        await call_store(self._services.store.mirror, self._session.holder.id, [sighting], self._claim)
        return sighting

    async def _explain_absence(
        self, delivery: Delivery, plan: Plan, scope: ScopeCheck | None
    ) -> Finish | Setback:
        if scope and self._encryption.applies(delivery, scope.strand):
            return await self._encryption.find_earlier(delivery, scope.strand.scope) or _CANCELLED
        if isinstance(found := await find_sibling_message(self._session, plan, scope), Setback):
            return found
        return Finish(State.SENT, event_id=found) if found else _CANCELLED

    async def _explain_deletion(self, delivery: Delivery, event: SignedEvent) -> Verdict | Setback:
        """For a frozen Event whose plan has been deleted."""
        if commit := await events.read_back(self._session, event.event_id):
            return commit if isinstance(commit, Setback) else Finish(State.SENT)
        if not (
            self._encryption.is_possible(delivery) and await self._encryption.has_group(_scope_of(event))
        ):
            return _CANCELLED
        # This database may be a copy from before the Event was superseded, and its successor sent.
        earlier = await self._encryption.find_earlier(delivery, _scope_of(event))
        if isinstance(earlier, Finish) and earlier.state is State.SENT:
            return Wait(self._services.clock.now(), _SENT_AS_ANOTHER, supersedes=True)
        return earlier or _CANCELLED


def _scope_of(event: SignedEvent) -> Scope:
    return Scope(event.envelope["realm_id"], event.envelope["scope_ref"].get("circle_id"))


def _event_of(frozen: Frozen) -> SignedEvent:
    envelope = frozen.envelope or orjson.loads(frozen.body)
    return SignedEvent(envelope["event_id"], frozen.body, envelope)


def _belongs_to_event(refusal: Setback, event: SignedEvent, delivery: Delivery, holder: Holder) -> bool:
    """Whether a device was refused for what this one Event says, so that the holder's others can go on."""
    if refusal.reason not in DEVICE_REFUSALS:
        return False
    if event.envelope["producer_proof"]["verification_method"] != holder.signer.verification_method:
        return True
    return refusal.reason == "device_unauthorized" and delivery.due_at < holder.device_added_at
