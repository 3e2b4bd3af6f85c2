"""Saved items, as the commands use them. Entries whose titles either rule takes for one are one collection."""

from collections.abc import Iterable, Sequence

from dispatch.account.unmirrored import EntryFamily, Listing, Opened, values_of
from dispatch.commands.call import Call
from dispatch.commands.schedule import typed_target, typed_text
from dispatch.errors import BadInput, Conflict, argument
from dispatch.protocol import canonical
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.reminders import is_target
from dispatch.protocol.saved import SAVED_PREFIX, TITLE_RULES, SavedItem, saved_key, sdk_title, spec_title


class SavedItems:
    def __init__(self, call: Call) -> None:
        self._holder = call.holder
        self._family = EntryFamily(
            call.writer,
            SAVED_PREFIX,
            lambda value, _key: SavedItem.parse(value),
            "saved item",
            "saved",
            call.warn,
        )

    async def items(self, title: str | None) -> Listing[SavedItem]:
        """By collection, and in each the latest saved first. A collection is shown under one spelling."""
        wanted = None if title is None else spec_title(_typed_title(title))
        entries = await self._family.everything()
        collections: dict[str, dict[str, SavedItem]] = {}
        for item in _latest_first(values_of(entries)):
            collections.setdefault(item.collection, {}).setdefault(item.target_ref, item)
        items = [
            SavedItem(next(iter(members.values())).title, item.target_ref, item.note, item.updated_hlc)
            for collection, members in sorted(collections.items())
            if wanted in (None, collection)
            for item in members.values()
        ]
        return Listing(items, sum(opened.is_unreadable for opened in entries))

    async def add(self, title: str, target_ref: str, note: str | None) -> SavedItem:
        """Without a note the item keeps the one that it has, and an empty one clears it."""
        typed_target(target_ref)
        title, new_note = _typed_title(title), typed_text(note) if note and note.strip() else None
        listed = await self._family.everything(if_listable=True)
        title = _spelling_in_use(title, values_of(listed))
        home, *twins = await self._find(title, target_ref, listed)
        hlc = self._family.stamp(values_of([home, *twins]))

        async def merge(theirs: SavedItem | None) -> SavedItem:
            latest = next(iter(_latest_first([*([theirs] if theirs else []), *values_of(twins)])), None)
            ours = SavedItem(title, target_ref, latest.note if latest and note is None else new_note, hlc)
            if theirs is not None and theirs is latest and theirs.note == ours.note:
                return theirs
            if theirs is not None and theirs.updated_hlc >= hlc:
                raise Conflict(
                    "Another device saved the item just after you, and its note stands", "add it again"
                )
            return ours

        return await self._family.put(home, merge)

    async def remove(self, title: str, target_ref: str) -> bool:
        """Delete the item under every key that it has. Returns whether it was there."""
        title = _typed_title(title)
        listed = await self._family.everything(if_listable=True)
        deleted = await self._family.delete(await self._find(title, target_ref, listed))
        if not deleted:
            typed_target(target_ref)
        return deleted > 0

    async def _find(
        self, title: str, target_ref: str, listed: Sequence[Opened[SavedItem]]
    ) -> list[Opened[SavedItem]]:
        """The first is at the key that is written to: under the newest secret, and by the holder's dialect."""
        rules = (TITLE_RULES[self._holder.bundle.dialect.collection_title], *TITLE_RULES.values())
        secrets = self._holder.secrets if is_target(target_ref) else ()
        keys = (saved_key(secret, rule(title), target_ref) for secret in secrets for rule in rules)
        identity = (target_ref, spec_title(title))
        return await self._family.find(
            keys, listed, lambda item: (item.target_ref, item.collection) == identity
        )


def _latest_first(items: Iterable[SavedItem]) -> list[SavedItem]:
    return sorted(items, key=lambda item: (item.updated_hlc, item.title, item.note or ""), reverse=True)


def _spelling_in_use(title: str, items: Iterable[SavedItem]) -> str:
    """To an app with the SDK's rule, another spelling would be a second collection."""
    collection = spec_title(title)
    spellings = [sdk_title(item.title) for item in _latest_first(items) if item.collection == collection]
    return title if title in spellings or not spellings else spellings[0]


def _typed_title(title: str) -> str:
    if not (title := sdk_title(title)):
        raise BadInput("The collection's title is empty", f"name it, or leave {argument('collection')} out")
    try:
        canonical.encode(title)
    except ProtocolError as error:
        raise BadInput(f"The collection's title cannot be stored ({error})", "correct it") from None
    return title
