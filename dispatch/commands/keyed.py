"""Scheduling under a caller's own key, so that a call which is repeated schedules nothing twice.

One key of one holder names one message or one reminder, for good.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from dispatch.commands.call import Call
from dispatch.commands.names import Names
from dispatch.commands.schedule import NewMessage, Planner, check_not_past, message_text, typed_text
from dispatch.errors import BadInput, Conflict
from dispatch.model.deliveries import Delivery, Kind
from dispatch.model.fixed_ids import FixedId, is_unedited, subject_and_text
from dispatch.ports.calls import call_store

# Writes the plan under the given id or entry key, or else under a new one, and returns the delivery's id.
Create = Callable[[str | None], Awaitable[str]]


@dataclass(frozen=True, slots=True)
class _Asked:
    kind: Kind
    subject: str
    text: str | None
    due_at: int


async def find(call: Call, key: str) -> Delivery | None:
    fixed = FixedId.of_key(call.holder, key)
    found = await call_store(
        call.store.deliveries_of_entries, call.holder.id, fixed.plan_keys + fixed.reminder_keys
    )
    return next(iter(found.values()), None)


async def send_once(call: Call, message: NewMessage, key: str | None, asked_at: int) -> str:
    def create(plan_id: str | None) -> Awaitable[str]:
        return call.audited("send", partial(Planner(call).schedule, message, plan_id=plan_id))

    asked = _Asked(Kind.SEND, message.destination, key and message_text(message.text), message.send_at)
    return await _once(call, asked, key, asked_at, create)


async def remind_once(
    call: Call, target_ref: str, due_at: int, note: str | None, key: str | None, asked_at: int
) -> str:
    def create(entry_key: str | None) -> Awaitable[str]:
        return call.audited("remind", partial(Planner(call).remind, target_ref, due_at, note, key=entry_key))

    asked = _Asked(Kind.REMINDER, target_ref, note and typed_text(note), due_at)
    return await _once(call, asked, key, asked_at, create)


async def _once(call: Call, asked: _Asked, key: str | None, asked_at: int, create: Create) -> str:
    if key is None:
        check_not_past(asked.due_at, asked_at)
        return await create(None)
    if (known := await find(call, key)) is None:
        fixed, is_send = FixedId.of_key(call.holder, key), asked.kind is Kind.SEND
        entry_key = (fixed.plan_keys if is_send else fixed.reminder_keys)[0]
        # The first call may have reached the Station and not the database, and its time passed since.
        try:
            check_not_past(asked.due_at, asked_at)
        except BadInput:
            if not await _mirror_if_written(call, entry_key):
                raise
        else:
            try:
                return await create(fixed.plan_id if is_send else entry_key)
            except Conflict:
                await _mirror_if_written(call, entry_key)
        if (known := await find(call, key)) is None:
            raise Conflict(
                "That key has been used, and its plan has since been sent or deleted",
                "use another key if it is to go again",
            )
    if known.kind is not asked.kind or await _says_otherwise(call, known, asked):
        raise Conflict(f"That key already names {known.id}, which says something else", "use another key")
    return known.id


async def recover(call: Call, key: str) -> None:
    """Mirrors what an earlier call with this key wrote at the Station without telling the database."""
    fixed = FixedId.of_key(call.holder, key)
    if not await _mirror_if_written(call, fixed.plan_keys[0]):
        await _mirror_if_written(call, fixed.reminder_keys[0])


async def _says_otherwise(call: Call, known: Delivery, asked: _Asked) -> bool:
    if not is_unedited(known) or (said := subject_and_text(known)) is None:
        return False
    return said[1] != asked.text or not await Names(call).may_mean(asked.subject, said[0])


async def _mirror_if_written(call: Call, entry_key: str) -> bool:
    entry = await call.writer.read(entry_key, "it is not known whether the key has been used")
    if entry.revision:
        await call.writer.mirror(entry)
    return entry.revision > 0
