"""What differs for a message to an encrypted scope: its keys, the look for a double, and a stale epoch.

An Event is encrypted for one epoch, and its bytes never change. Once it can never be accepted, and is known
not to have been, it is closed as superseded. A successor is then made of the content that was first confirmed.
"""

from dataclasses import dataclass
from functools import partial

import orjson

from dispatch.account.doubles import CANNOT_TELL, EarlierMessages
from dispatch.account.encryption import Clearance, KeyKeeper, Prerequisites
from dispatch.model.claims import Claim
from dispatch.model.deliveries import Delivery, Finish, State, Verdict, Wait
from dispatch.model.encryption import (
    ENCRYPTION_REFUSALS,
    ENCRYPTION_WAITS,
    GroupKeys,
    encryption_refusal,
    is_to_be_encrypted,
)
from dispatch.model.groups import EPOCH_UPDATE_REQUIRED, GROUP_BEHIND, Standing
from dispatch.model.outcomes import Setback
from dispatch.model.policy import SCOPE_LIFETIME_WHEN_SHORT
from dispatch.model.retries import backoff
from dispatch.pipeline.courier import Confirmed
from dispatch.pipeline.scope_checks import FOUND_ENCRYPTED
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.content import encrypt_message
from dispatch.protocol.direct import PARTICIPANT_DENIED, citing_binding
from dispatch.protocol.events import Scope, SignedEvent
from dispatch.protocol.plans import Plan
from dispatch.protocol.salts import new_salt
from dispatch.protocol.snapshots import StrandState
from dispatch.runtime.services import Services
from dispatch.station.events import read_back
from dispatch.station.realm_reads import SNAPSHOT_TOO_LARGE, read_snapshot
from dispatch.station.session import Session

EPOCH_MISMATCH = "epoch_mismatch"
NOW_ENCRYPTED = "mls_activation_required"
BACKUP_OUTDATED = "backup_outdated"
# A Station gives no reason for several refusals of ciphertext, of which some pass.
_UNEXPLAINED = "failed_precondition"


@dataclass(frozen=True, slots=True)
class _Basis:
    """What an Event was encrypted under."""

    epoch: int
    backup_id: str

    @classmethod
    def of(cls, envelope: JsonObject) -> "_Basis | None":
        if (sealed := envelope["payload"].get("encrypted_content")) is None:
            return None
        context = sealed["encryption_context"]
        return cls(int(context["epoch"]), context["protection"]["backup_refs"][0])


class Encryption:
    def __init__(self, services: Services, claim: Claim, session: Session) -> None:
        self._services = services
        self._session = session
        self._keeper = KeyKeeper(services, session, claim)
        self._earlier = EarlierMessages(session)

    def applies(self, delivery: Delivery, strand: StrandState) -> bool:
        """Whether the delivery's next Event is to be encrypted. A successor always is, whatever `strand` says."""
        if delivery.frozen is not None or not isinstance(plan := delivery.plan, Plan):
            return delivery.superseded
        return is_to_be_encrypted(self._session.holder, strand, plan.payload)

    def is_possible(self, delivery: Delivery) -> bool:
        plan = delivery.plan
        return (
            self._session.holder.recovery_key is not None
            and isinstance(plan, Plan)
            and "content" in plan.payload
        )

    async def has_group(self, scope: Scope) -> bool:
        return (await self._keeper.stored(scope)).membership.standing is not Standing.ABSENT

    async def was_joined(self, scope: Scope) -> bool:
        has_consented = self._session.holder.recovery_key is not None
        return has_consented and (await self._keeper.stored(scope)).membership.was_joined

    async def warm_up(self, strand: StrandState) -> None:
        if not (await self._keeper.stored(strand.scope)).membership.current:
            self._keeper.forget(strand.scope)

    async def requests_for(self, delivery: Delivery, strand: StrandState) -> int:
        """What a pass costs beyond a plain one. That is nothing, if the root was backed up and it is on time."""
        stored = await self._keeper.stored(strand.scope)
        looks = self._may_have_gone(delivery, stored) and not stored.wait_reason(strand)
        return self._keeper.requests_for(strand, stored) + (
            looks and self._earlier.requests_for(strand.scope, delivery.due_at)
        )

    async def clear(
        self, delivery: Delivery, plan: Plan, strand: StrandState
    ) -> Clearance | Verdict | Setback:
        if self._session.holder.recovery_key is None:
            return FOUND_ENCRYPTED
        if refusal := encryption_refusal(strand, plan.payload):
            return Finish(State.FAILED, refusal)
        closed = delivery.frozen and orjson.loads(delivery.frozen.body)
        # The closed Event is known never to land only because of what became of its own scope.
        if closed and closed["scope_ref"] != strand.scope.as_json():
            return Finish(State.FAILED, "scope_changed")
        stored = await self._keeper.stored(strand.scope)
        if reason := await self._keeper.wait_reason(strand, stored, urgent=True):
            return await self._refusal_or_wait(delivery, strand, stored, reason)
        if self._may_have_gone(delivery, stored) and (
            found := await self.find_earlier(delivery, strand.scope)
        ):
            return found
        if isinstance(clearance := await self._keeper.clear(strand, stored), Setback):
            return self._verdict_on(delivery, clearance)
        basis = _Basis(clearance.keys.root.context.epoch, clearance.keys.backup_id)
        if closed and _Basis.of(closed) == basis:
            # The Commit that the Station is waiting for has not come, and nothing is encrypted ahead of it.
            await self._keeper.ask_for_group(strand.scope)
            return self._wait(delivery, EPOCH_UPDATE_REQUIRED)
        return clearance

    def draft(self, plan: Plan, scope: Scope, clearance: Clearance, confirmed_at: int) -> Confirmed:
        holder = self._session.holder
        draft = plan.as_event(holder.account, scope)
        if clearance.binding_ref:
            draft = citing_binding(draft, clearance.binding_ref)
        salts = partial(new_salt, holder.secrets[0], plan.id)
        return Confirmed(confirmed_at, draft, partial(encrypt_message, keys=clearance.keys, new_salt=salts))

    async def find_earlier(self, delivery: Delivery, scope: Scope) -> Finish | Setback | None:
        """The delivery's ending, if the stream shows that its plan was sent or may have been."""
        assert isinstance(delivery.plan, Plan)
        stored = await self._keeper.stored(scope)
        found = await self._earlier.find(delivery.plan, scope, stored.unbroken_since)
        if found is CANNOT_TELL:
            return None if delivery.doubt_waived else Finish(State.UNKNOWN, CANNOT_TELL.reason)
        return Finish(State.SENT, event_id=found) if isinstance(found, str) else found

    async def weigh_refusal(
        self, delivery: Delivery, event: SignedEvent, refusal: Setback
    ) -> Verdict | Setback:
        if (basis := _Basis.of(event.envelope)) is None:
            is_stale = refusal.reason == NOW_ENCRYPTED
            return await self.close(delivery, event, NOW_ENCRYPTED, was_refused=True) if is_stale else refusal
        scope = Scope(event.envelope["realm_id"])
        if isinstance(cause := await self._why_stale(scope, basis, refusal), Setback):
            return cause
        if cause in (EPOCH_MISMATCH, EPOCH_UPDATE_REQUIRED):
            await self._keeper.ask_for_group(scope, basis.epoch if cause == EPOCH_MISMATCH else None)
        if cause is not None:
            return await self.close(delivery, event, cause, was_refused=True)
        cites_blobs = event.envelope["payload"]["encrypted_content"]["encryption_context"]["protection"][
            "blob_refs"
        ]
        if refusal.reason != _UNEXPLAINED or cites_blobs:
            return refusal
        # Nobody may send while a member recovers their account. The Commit that ends that makes this Event stale.
        await self._keeper.ask_for_group(scope)
        return self._wait(delivery, EPOCH_UPDATE_REQUIRED)

    async def close(
        self, delivery: Delivery, event: SignedEvent, cause: str, was_refused: bool
    ) -> Verdict | Setback:
        """For an Event that can no longer be accepted. A Station looks for a duplicate before it refuses one."""
        if delivery.may_have_landed or not was_refused:
            if isinstance(commit := await read_back(self._session, event.event_id), Setback):
                return commit
            if commit is not None:
                return Finish(State.SENT)
        until = self._wait(delivery, cause).until if delivery.failures else self._services.clock.now()
        return Wait(until, cause, failed=True, supersedes=True)

    async def _why_stale(self, scope: Scope, basis: _Basis, refusal: Setback) -> str | Setback | None:
        """Epochs and the versions of a recovery policy only rise, so each of these causes lasts."""
        if refusal.reason in (EPOCH_MISMATCH, EPOCH_UPDATE_REQUIRED):
            return refusal.reason
        if refusal.reason == PARTICIPANT_DENIED:
            if isinstance(snapshot := await read_snapshot(self._session, scope.realm_id), Setback):
                return None if snapshot is SNAPSHOT_TOO_LARGE else snapshot
            if (row := snapshot.groups.get(scope)) and row.epoch is not None:
                if row.epoch > basis.epoch:
                    return EPOCH_MISMATCH
                if row.epoch == basis.epoch and not row.is_covered:
                    return EPOCH_UPDATE_REQUIRED
        elif refusal.reason != _UNEXPLAINED:
            return None
        is_outdated = await self._keeper.is_backup_outdated(scope, basis.backup_id)
        return is_outdated if isinstance(is_outdated, Setback) else BACKUP_OUTDATED if is_outdated else None

    def _may_have_gone(self, delivery: Delivery, stored: GroupKeys) -> bool:
        """Only a message that came due under this process's eyes, and merely queued since, is spared the look."""
        watched_since = max(self._services.started_at, stored.unbroken_since, stored.membership.since)
        return delivery.due_at < max(watched_since, self._services.clock.now() - SCOPE_LIFETIME_WHEN_SHORT)

    async def _refusal_or_wait(
        self, delivery: Delivery, strand: StrandState, stored: GroupKeys, reason: str
    ) -> Verdict:
        """A message does not wait to join a group that it could not be sent to anyway."""
        if reason not in (GROUP_BEHIND, EPOCH_UPDATE_REQUIRED) and not delivery.failures:
            obstacle = await Prerequisites(self._session).check(strand, stored)
            if obstacle and obstacle.reason in ENCRYPTION_REFUSALS:
                return Finish(State.FAILED, obstacle.reason)
        return self._wait(delivery, reason)

    def _verdict_on(self, delivery: Delivery, setback: Setback) -> Verdict | Setback:
        if setback.reason in ENCRYPTION_REFUSALS:
            return Finish(State.FAILED, setback.reason)
        return self._wait(delivery, setback.reason) if setback.reason in ENCRYPTION_WAITS else setback

    def _wait(self, delivery: Delivery, reason: str) -> Wait:
        """The trouble is one group's, so it is not charged to the retry budget of the holder's other messages."""
        wait = backoff(delivery.failures, self._services.policy.retry_base)
        return Wait(self._services.clock.now() + wait, reason, failed=True)
