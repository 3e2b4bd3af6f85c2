"""Writing new plans, reminders and snoozes, as the commands do it."""

import re
import unicodedata
from dataclasses import dataclass, field, replace

from uuid6 import uuid7

from dispatch.account.writer import delete_if_live
from dispatch.channels.send import channel_of
from dispatch.commands.call import Call
from dispatch.commands.mentions import find_mentioned
from dispatch.commands.names import Names, check_typed_id
from dispatch.commands.sendable import Sendability
from dispatch.errors import BadInput, Conflict, SendlaterError, StoreUnavailable, argument, command
from dispatch.model.deliveries import ScopeCheck
from dispatch.model.directory import is_id
from dispatch.model.entries import Entry, open_entry
from dispatch.model.holders import Holder
from dispatch.model.mirror import firing_id
from dispatch.model.outcomes import Setback
from dispatch.model.people import Person
from dispatch.ports.calls import call_store
from dispatch.ports.mirror import OwnPlan
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import new_uuid_id
from dispatch.protocol.messages import text_content, text_payload
from dispatch.protocol.plans import Plan
from dispatch.protocol.reminders import REMINDER_PREFIX, Reminder, Snooze, check_target, snooze_key
from dispatch.station.account_data import Overtaken
from dispatch.station.errors import unsendable
from dispatch.station.realm_reads import NO_SNAPSHOT, SNAPSHOT_UNAVAILABLE
from dispatch.station.realms import ScopeFinder
from dispatch.station.stored_scopes import StoredScopes
from dispatch.when.durations import DAY, SECOND

_LONGEST_LATE_LIMIT = 36_525 * DAY
_NOT_SCHEDULED = "nothing was scheduled"
_NOT_SNOOZED = "nothing was snoozed"


@dataclass(frozen=True, slots=True)
class NewMessage:
    text: str = field(repr=False)
    # A Strand's name will do, until the message is prepared. It is empty if the message is `to` a person.
    strand_id: str
    send_at: int
    markdown: bool = False
    reply_to: str | None = None
    realm_id: str | None = None
    max_late: int | None = None
    # Who is to be mentioned, as typed. Preparing the message turns them into `people`.
    mentions: tuple[str, ...] = field(default=(), repr=False)
    people: tuple[Person, ...] = ()
    # The other person of a direct conversation, as typed.
    to: str | None = field(default=None, repr=False)

    @property
    def destination(self) -> str:
        """Raises unless exactly one was given."""
        if bool(self.strand_id) == (self.to is not None):
            raise BadInput(
                f"A message goes to a Strand or to a person{', and not to both' if self.strand_id else ''}",
                f"give either {argument('strand')} or {argument('to')}",
            )
        return self.strand_id if self.to is None else f"@{self.to.removeprefix('@')}"


class Planner:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._store = call.store
        self._holder = call.holder
        self._writer = call.writer
        self._warn = call.warn
        self._stored_scopes = StoredScopes(call.store, call.holder.id)
        self._finder = ScopeFinder(call.writer.session, self._stored_scopes)
        self._sendability = Sendability(call)

    async def prepare(self, message: NewMessage) -> NewMessage:
        """Returns it with ids in place of names. Doing that a second time costs no request."""
        check_typed_id(message.reply_to, "message", argument("reply_to"))
        message_text(message.text)
        if message.max_late is not None and not SECOND <= message.max_late <= _LONGEST_LATE_LIMIT:
            raise BadInput(f"{argument('max_late')} is from one second to 100 years", "give one within that")
        names, typed = Names(self._call), message.destination
        found = names.strand(typed, message.realm_id) if message.to is None else names.person(typed)
        strand_id, realm_id = await found
        people = message.people
        if message.mentions:
            scope = await self.find_sendable_scope(strand_id, realm_id, None)
            people = await find_mentioned(self._call, scope.strand.scope, message.mentions)
        return replace(message, strand_id=strand_id, realm_id=realm_id, mentions=(), people=people, to=None)

    async def schedule(self, message: NewMessage, *, plan_id: str | None = None) -> str:
        """Store the plan at the Station, where the holder's apps see it too. Returns its id."""
        message, plan_id = await self.prepare(message), plan_id or new_uuid_id("scheduled_send")
        plan = Plan(plan_id, message.send_at, payload_of(message), self._writer.hlc())
        content = self._writer.encrypt(plan.key, plan.as_json(), "message")
        scope = await self.find_sendable_scope(message.strand_id, message.realm_id, message.send_at)
        alongside = await call_store(
            self._store.scheduled_alongside, self._holder.id, plan.strand_id, plan.send_at
        )

        self._call.note_due(plan.send_at)
        await self._create(plan.key, content, plan.id, OwnPlan(scope, message.max_late))

        twins = (
            other
            for other in alongside
            if isinstance(other.plan, Plan) and other.plan.payload == plan.payload
        )
        if twin := next(twins, None):
            # Each encrypted message has a salt of its own, so no two are the same Event.
            result = (
                "both will be sent"
                if self._sendability.encrypts(scope.strand)
                else "the two will make one message"
            )
            self._warn(f"{twin.id} has the same text, Strand and time, so {result}.")
        return plan.id

    async def remind(self, target_ref: str, due_at: int, note: str | None, *, key: str | None = None) -> str:
        """Returns the id of the reminder's firing."""
        target_ref = typed_target(await Names(self._call).target(target_ref))
        reminder = Reminder(target_ref, due_at, note and typed_text(note), self._writer.hlc())
        key = key or f"{REMINDER_PREFIX}{uuid7()}"
        await self._create(key, self._writer.encrypt(key, reminder.as_json(), "note"), firing_id(key, due_at))
        if channel_of(self._call.services, self._holder) is None:
            self._warn(
                f"{self._holder.name} has no channel, so the reminder will fail; set one with {command('channel set')}."
            )
        return firing_id(key, due_at)

    async def snooze(self, target_ref: str, until: int) -> None:
        """A target has one snooze, so this replaces any earlier one, also under the key of an earlier secret."""
        writer = self._writer
        keys = [snooze_key(secret, typed_target(target_ref)) for secret in self._holder.secrets]
        current, *under_older_secrets = [await writer.read(key, _NOT_SNOOZED) for key in keys]
        ours: Snooze | None = None

        async def decide(entry: Entry) -> JsonObject:
            nonlocal ours
            theirs = open_entry(self._holder, entry).value
            if entry.live and (
                theirs is None or (ours is not None and theirs.updated_hlc > ours.updated_hlc)
            ):
                await writer.mirror(entry)
                raise Conflict(
                    "Another device's snooze of that target is later or cannot be read",
                    "change it in the holder's app",
                )
            ours = Snooze(target_ref, until, writer.hlc(theirs.updated_hlc if theirs else None))
            return writer.encrypt(entry.key, ours.as_json(), "snooze")

        if isinstance(written := await writer.update(current, decide), Setback):
            raise writer.write_error(written, _NOT_SNOOZED)
        await writer.mirror(written)
        for older in under_older_secrets:
            if isinstance(deleted := await writer.update(older, delete_if_live), Setback):
                raise writer.write_error(deleted, "an earlier snooze of that target still stands")
            if deleted.revision:
                await writer.mirror(deleted)

    async def _create(
        self, key: str, content: JsonObject, delivery_id: str, own: OwnPlan | None = None
    ) -> None:
        written = await self._writer.write(key, 0, content)
        if isinstance(written, Setback):
            raise self._writer.write_error(written, _NOT_SCHEDULED, delivery_id)
        if isinstance(written, Overtaken):
            raise Conflict("Another device changed the new plan at once", f"run {command('sync')} to see it")
        try:
            await self._writer.mirror(written, own)
        except StoreUnavailable:
            raise StoreUnavailable(
                f"The Station has it as {delivery_id}, but the database could not be told",
                "do not schedule it again, since the next sync picks it up",
                delivery_id=delivery_id,
            ) from None
        self._call.warn_if_paused()

    async def find_sendable_scope(
        self, strand_id: str, realm_id: str | None, send_at: int | None, consequence: str = _NOT_SCHEDULED
    ) -> ScopeCheck:
        """With a `send_at`, it also warns if a message would have to wait then."""
        sendability, known = self._sendability, await self._stored_scopes.latest(strand_id)
        # A recent yes spares a run of messages their look-ups. A no may just have been mended.
        is_recent = known and known.checked_at >= self._call.caller_since and self._finder.is_usable(known)
        if (
            known
            and is_recent
            and not sendability.known_refusal(known.strand, send_at or self._call.clock.now())
        ):
            sendable = known
        else:
            sendable = await sendability.require(await self._find_scope(strand_id, realm_id, consequence))
        if send_at is not None:
            await sendability.warn_of_waits(sendable.strand, send_at)
        return sendable

    async def _find_scope(
        self, strand_id: str, realm_id: str | None, consequence: str
    ) -> ScopeCheck | Setback:
        scope = await self._finder.find(strand_id, realm_id)
        if isinstance(scope, Setback) and scope not in NO_SNAPSHOT:
            raise self._writer.error(scope, consequence)
        if scope is None:
            raise BadInput(
                f"No Realm that {self._holder.name} has joined shows that Strand",
                f"check the id, or name its Realm with {argument('realm')}",
            )
        if scope == SNAPSHOT_UNAVAILABLE:
            raise unsendable(SNAPSHOT_UNAVAILABLE.reason).as_kind(SendlaterError)
        return scope


def check_not_past(instant: int, now: int, name: str = "at") -> None:
    if instant < now:
        raise BadInput(f"{argument(name)} is in the past", "choose a later time, or now")


def typed_text(text: str) -> str:
    if not text.strip():
        raise BadInput("The text is empty", "write something")
    return unicodedata.normalize("NFC", text)


def message_text(text: str) -> str:
    try:
        return str(text_content(typed_text(text), markdown=False)["body"])
    except ProtocolError as error:
        raise BadInput(f"The text cannot be sent: {error}", "remove that character") from None


def typed_target(target_ref: str) -> str:
    try:
        return check_target(target_ref)
    except ProtocolError as error:
        raise BadInput(f"The target is malformed: {error}") from None


def reminder_about(holder: Holder, typed: str, note: str | None) -> tuple[str, str | None]:
    """Returns the target, which may be a Strand's name, and the note. Free text is a note.

    A reminder must have a target, so one about nothing in particular gets the holder's own control Realm.
    """
    if is_id(typed) or note is not None or re.fullmatch(r"#\S+", typed):
        return typed, note
    return holder.control_realm_id, typed_text(typed)


def payload_of(message: NewMessage) -> JsonObject:
    """Takes a message that `Planner.prepare` has returned."""
    text = message_text(message.text)
    payload = text_payload(message.strand_id, text, message.markdown, message.reply_to)
    if message.people:
        payload["content"]["mentions"] = [person.mention_in(text) for person in message.people]
    return payload
