"""Drafts, as the commands use them. The Station holds the winning text, and the database those that lost."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from dispatch.account.unmirrored import EntryFamily, Listing, Opened, values_of
from dispatch.commands.call import Call
from dispatch.commands.schedule import NewMessage, Planner, message_text, typed_target
from dispatch.errors import BadInput, Conflict, SendlaterError, command
from dispatch.ports.calls import call_store
from dispatch.ports.drafts import DraftCopy
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.drafts import COMPOSE, DRAFT_PREFIX, Draft, Place
from dispatch.protocol.messages import text_content
from dispatch.protocol.reminders import is_target

# Each expired draft that a command deletes costs a request, under the rate limit that sending shares.
_MOST_SWEPT = 10
_TEXT = "ak.content.text"
_SENT_MEMBERS = frozenset({"body", "format", "kind"})


@dataclass(frozen=True, slots=True)
class DraftView:
    """The copies are those that differ from the draft."""

    draft: Draft | None
    copies: Sequence[DraftCopy]


class Drafts:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._copies = call.store
        self._holder = call.holder
        self._family = EntryFamily(call.writer, DRAFT_PREFIX, Draft.parse, "draft", "draft", call.warn)

    async def views(self) -> Listing[DraftView]:
        """The latest written comes first."""
        entries = await self._family.everything()
        drafts = sorted(values_of(entries), key=lambda draft: draft.precedence)
        winners = {draft.place: draft for draft in drafts}
        current = [
            draft for draft in drafts[::-1] if winners[draft.place] is draft and self._is_current(draft)
        ]
        views = [await self._view(draft.place, draft) for draft in current]
        return Listing(views, sum(opened.is_unreadable for opened in entries))

    async def show(self, place: Place) -> DraftView:
        entries = await self._find(place, await self._family.everything(if_listable=True))
        view = await self._view(place, self._winner(entries))
        if view.draft is None and not view.copies:
            raise _no_draft(place, entries)
        return view

    async def set(self, place: Place, text: str, markdown: bool, keep_for: int) -> DraftView:
        typed_target(place.target_ref)
        body = message_text(text)
        content = text_content(body, markdown) if place.slot == COMPOSE else {"body": body}
        return await self._write(place, content, self._call.clock.now() + keep_for)

    async def restore(self, number: int, keep_for: int) -> DraftView:
        copy = await call_store(self._copies.draft_copy, self._holder.id, number)
        if copy is None:
            raise BadInput(
                f"{self._holder.name} has no copy {number}, or it has expired",
                f"{command('draft show TARGET')} lists a draft's copies",
            )
        return await self._write(copy.place, copy.content, self._call.clock.now() + keep_for)

    async def discard(self, place: Place) -> bool:
        """The copies go too. Returns whether there was anything to discard."""
        listed = await self._family.everything(if_listable=True)
        deleted = await self._family.delete(await self._find(place, listed))
        erased = await call_store(self._copies.erase_draft_copies, self._holder.id, place)
        if not (deleted or erased):
            typed_target(place.target_ref)
        await self._sweep(listed, place)
        return bool(deleted or erased)

    async def schedule(self, target_ref: str, envelope: NewMessage) -> str:
        """Make a plan of `envelope` with the draft's text in it, and delete the draft. Returns the plan's id."""
        place, listed = Place(target_ref), await self._family.everything(if_listable=True)
        entries = await self._find(place, listed)
        # A version that cannot be read may be the latest.
        if (draft := self._winner(entries)) is None or any(opened.is_unreadable for opened in entries):
            raise _no_draft(place, entries)
        message = _with_text_of(draft, envelope)
        await self._keep_others(values_of(entries), draft)
        plan_id = await Planner(self._call).schedule(message)

        # From here on nothing may look like a failure, or the message would be scheduled a second time.
        try:
            if draft.content.keys() - _SENT_MEMBERS:
                number = await self._keep(draft)
                self._call.warn(f"Only the draft's text is sent; all that it held is kept as copy {number}.")
            else:
                await call_store(self._copies.erase_draft_copies, self._holder.id, place, draft)
            await self._family.delete(entries)
        except SendlaterError as error:
            self._call.warn(f"The message is scheduled, but the draft may still be there. {error.message}")
        else:
            await self._sweep(listed, place)
        return plan_id

    async def _write(self, place: Place, content: JsonObject, expires_at: int) -> DraftView:
        ours = Draft(place, content, self._family.stamp([]), self._holder.bundle.device_id, expires_at)
        self._family.encrypt(place.key(self._holder.secrets[0]), ours)
        # Kept first, since it can lose to a failure here, or unseen to another device at any later time.
        number = await self._keep(ours)
        try:
            listed = await self._family.everything(if_listable=True)
            stored = await self._put(ours, listed)
        except SendlaterError as error:
            error.extend_remedy(
                f"The text is kept, and {command(f'draft restore {number}')} makes it the draft"
            )
            raise
        await self._sweep(listed, place)
        return await self._view(place, stored)

    async def _put(self, draft: Draft, listed: Sequence[Opened[Draft]]) -> Draft:
        home, *strays = await self._find(draft.place, listed, keyed=True)
        ours = replace(draft, updated_hlc=self._family.stamp(values_of([home, *strays])))

        async def merge(theirs: Draft | None) -> Draft:
            if theirs is None or not self._is_current(theirs):
                return ours
            if theirs.precedence < ours.precedence:
                await self._keep_others([theirs], ours)
                return ours
            if not theirs.says_the_same_as(ours):
                raise Conflict("Another device wrote the draft just after you, and its text stands")
            return theirs

        await self._keep_others(values_of(strays), ours)
        stored = await self._family.put(home, merge)
        # Left there, they would come back once an app deletes the draft. Until then they only lose to it.
        with suppress(SendlaterError):
            await self._family.delete(opened for opened in strays if not opened.is_unreadable)
        return stored

    async def _find(
        self, place: Place, listed: Sequence[Opened[Draft]], keyed: bool = False
    ) -> list[Opened[Draft]]:
        """The first is at the key that is written to. A key follows from a secret, so there may be older ones."""
        secrets = self._holder.secrets if keyed or is_target(place.target_ref) else ()
        return await self._family.find(map(place.key, secrets), listed, lambda draft: draft.place == place)

    async def _sweep(self, listed: Sequence[Opened[Draft]], handled: Place) -> None:
        """The Station cannot read when a draft expires, so deleting it falls to the holder's devices."""
        expired = [
            o for o in listed if o.value and o.value.place != handled and not self._is_current(o.value)
        ]
        with suppress(SendlaterError):
            await self._family.delete(expired[:_MOST_SWEPT])

    async def _view(self, place: Place, draft: Draft | None) -> DraftView:
        copies = await call_store(self._copies.draft_copies, self._holder.id, place)
        return DraftView(
            draft, [copy for copy in copies if not (draft and copy.draft.says_the_same_as(draft))]
        )

    async def _keep(self, draft: Draft) -> int:
        self._call.has_written = True
        return await call_store(self._copies.keep_draft_copy, self._holder.id, draft)

    async def _keep_others(self, drafts: Sequence[Draft], winner: Draft) -> None:
        for draft in drafts:
            if self._is_current(draft) and not draft.says_the_same_as(winner):
                await self._keep(draft)

    def _winner(self, entries: Sequence[Opened[Draft]]) -> Draft | None:
        latest = max(values_of(entries), key=lambda draft: draft.precedence, default=None)
        return latest if latest and self._is_current(latest) else None

    def _is_current(self, draft: Draft) -> bool:
        return not draft.has_expired(self._call.clock.now())


def _with_text_of(draft: Draft, envelope: NewMessage) -> NewMessage:
    """The message is built anew, so that nothing else that an app keeps in a draft can reach the Event."""
    text_format = draft.content.get("format", "plain")
    if (
        draft.text is None
        or draft.content.get("kind", _TEXT) != _TEXT
        or text_format not in ("plain", "markdown")
    ):
        raise BadInput("That draft is neither plain text nor Markdown", "send it from the holder's app")
    return replace(envelope, text=draft.text, markdown=text_format == "markdown")


def _no_draft(place: Place, entries: Sequence[Opened[Draft]]) -> SendlaterError:
    if any(opened.is_unreadable for opened in entries):
        return SendlaterError("That draft cannot be read", "open it in the holder's app, or discard it")
    if values_of(entries):
        return BadInput("That draft has expired", f"write a new one with {command('draft set')}")
    typed_target(place.target_ref)
    return BadInput("There is no such draft", f"{command('draft list')} shows them all")
