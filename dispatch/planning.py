"""Scheduling and cancelling messages, as the commands do it."""

import asyncio
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

from dispatch.deliveries import Delivery, Kind, ScopeCheck, State
from dispatch.entries import Entry
from dispatch.errors import BadInput, Conflict, SendlaterError, StoreUnavailable
from dispatch.holders import Holder
from dispatch.outcomes import Result, Setback
from dispatch.policy import SECOND
from dispatch.ports import OwnPlan
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import check_token_id, new_uuid_id
from dispatch.protocol.messages import text_payload
from dispatch.protocol.plans import Plan
from dispatch.sending import find_sibling_message, plan_of
from dispatch.services import Services
from dispatch.station.account_data import Overtaken
from dispatch.station.realms import ScopeFinder
from dispatch.writing import MOST_WRITES, Writer

# Outlasts a write and its read-back. It only ever runs out if the command is killed.
_HOLD = 45 * SECOND
_NOT_SCHEDULED = "nothing was scheduled"
_WHY_UNSENDABLE = {
    "scope_encrypted": "is end-to-end encrypted, and sendlater holds no MLS keys",
    "strand_not_active": "is archived",
    "track_disabled": "has its discussion turned off",
    "unsupported_scope": "is a direct conversation, which sendlater cannot write to",
}


@dataclass(frozen=True, slots=True)
class NewMessage:
    text: str = field(repr=False)
    strand_id: str
    send_at: int
    markdown: bool = False
    reply_to: str | None = None
    realm_id: str | None = None
    max_late: int | None = None


class Planner:
    def __init__(self, services: Services, holder: Holder, warn: Callable[[str], None]) -> None:
        self._services = services
        self._store = services.store
        self._holder = holder
        self._writer = Writer(services, holder)
        self._warn = warn

    async def schedule(self, message: NewMessage) -> str:
        """Store the plan at the Station, where the holder's apps see it too. Answers its id."""
        plan = Plan(new_uuid_id("scheduled_send"), message.send_at, _payload_of(message), self._writer.hlc())
        content = self._writer.encrypt(plan.key, plan.as_json(), "message")
        scope = await self._find_sendable_scope(message)
        alongside = await asyncio.to_thread(
            self._store.scheduled_alongside, self._holder.id, plan.strand_id, plan.send_at
        )

        written = await self._writer.write(plan.key, 0, content)
        if isinstance(written, Setback):
            raise self._writer.write_error(written, _NOT_SCHEDULED)
        if isinstance(written, Overtaken):
            raise Conflict("Another device changed the new plan at once; run 'sendlater sync' to see it.")
        try:
            await self._writer.mirror(written, OwnPlan(scope, message.max_late))
        except StoreUnavailable:
            raise SendlaterError(
                f"The Station has the plan as {plan.id}, but the database could not be told; "
                "do not schedule it again, since the next sync picks it up."
            ) from None

        if twin := next(
            (other for other in alongside if other.plan and plan_of(other).payload == plan.payload), None
        ):
            self._warn(f"{twin.id} has the same text, Strand and time, so the two will make one message.")
        if self._holder.is_paused:
            self._warn(f"{self._holder.name} is paused, so the message waits until the holder is resumed.")
        return plan.id

    async def cancel(self, pk: int) -> None:
        delivery, token = await asyncio.to_thread(self._store.hold, self._holder.id, pk, _HOLD)
        if delivery.state is State.CANCELLED:
            return
        if delivery.state is not State.SCHEDULED:
            raise too_late("cancel", delivery)
        # If another command has the hold, the freeze is blocked all the same, and a cancel outranks an edit.
        try:
            seen, sent_as = await self._delete_plan(delivery)
            state = State.SENT if sent_as else State.CANCELLED
            delivery = await asyncio.to_thread(
                self._store.finish_unfrozen, self._holder.id, pk, state, sent_as
            )
        finally:
            if token is not None:
                await asyncio.to_thread(self._store.release_hold, self._holder.id, pk, token)
        if isinstance(seen, Entry):
            await self._writer.mirror(seen)
        if delivery.state is not State.CANCELLED:
            raise too_late("cancel", delivery)
        if isinstance(seen, Setback):
            self._warn(
                f"The Station could not be told ({seen.reason}): sendlater will not send it and keeps trying "
                "to delete it, but until then the holder's apps still have the plan."
            )

    async def _delete_plan(self, delivery: Delivery) -> tuple[Entry | Setback, str | None]:
        """Answers what the Station now holds, and the message's id if a sibling device was faster."""
        assert delivery.entry_key is not None
        revision = delivery.revision
        for _ in range(MOST_WRITES):
            written = await self._writer.write(delivery.entry_key, revision, None)
            if not isinstance(written, Overtaken):
                return written, None
            if not written.current.live:
                return written.current, await self._sent_by_sibling(delivery)
            revision = written.current.revision
        return Setback(Result.RETRYABLE, "cas_conflict"), None

    async def _sent_by_sibling(self, delivery: Delivery) -> str | None:
        if delivery.kind is not Kind.SEND or delivery.plan is None:
            return None
        plan = plan_of(delivery)
        if not plan.is_due(self._services.clock.now()):
            return None
        found = await find_sibling_message(self._writer.session, plan, delivery.scope)
        return found if isinstance(found, str) else None

    async def _find_sendable_scope(self, message: NewMessage) -> ScopeCheck:
        scope = await ScopeFinder(self._writer.session).find(message.strand_id, message.realm_id)
        if isinstance(scope, Setback):
            raise self._writer.error(scope, _NOT_SCHEDULED)
        if scope is None:
            raise BadInput(
                f"No Realm that {self._holder.name} has joined shows that Strand; "
                "check the id, or name its Realm with --realm."
            )
        if refusal := scope.strand.refusal(plaintext=True):
            raise BadInput(f"That Strand {_WHY_UNSENDABLE[refusal]} ({refusal}); choose another Strand.")
        return scope


def too_late(action: str, delivery: Delivery) -> Conflict:
    state = "frozen and on its way" if delivery.state is State.FROZEN else delivery.state.value
    return Conflict(
        f"It is too late to {action} {delivery.id}, which is {state}; 'sendlater show' has the details."
    )


def typed_text(text: str) -> str:
    if not text.strip():
        raise BadInput("The message is empty; give it some text.")
    return unicodedata.normalize("NFC", text)


def _payload_of(message: NewMessage) -> JsonObject:
    given = (
        ("--strand", message.strand_id, "strand"),
        ("--reply-to", message.reply_to, "message"),
        ("--realm", message.realm_id, "realm"),
    )
    for option, value, kind in given:
        try:
            if value is not None:
                check_token_id(value, kind)
        except ProtocolError as error:
            raise BadInput(f"The id given as {option} is malformed: {error}.") from None
    try:
        return text_payload(message.strand_id, typed_text(message.text), message.markdown, message.reply_to)
    except ProtocolError as error:
        raise BadInput(f"The text cannot be sent: {error}; remove that character.") from None
