"""People as a holder names them, and their mentions in a message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from dispatch.errors import BadInput
from dispatch.model.directory import Peer, fold
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.ids import AccountId
from dispatch.when.durations import quote

_MOST_CHOICES = 10


@dataclass(frozen=True, slots=True)
class Person:
    account: AccountId
    # Both are None for someone whose account is at another Station.
    display_name: str | None = field(default=None, repr=False)
    # It reads `ann:example.org`. People choose their own, and nobody has verified it.
    handle: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, peer: Peer) -> "Person":
        return cls(AccountId(peer.principal_id, peer.station_id), peer.display_name, peer.handle)

    def answers_to(self, typed: str) -> bool:
        spellings = [self.display_name] if self.display_name else []
        if self.handle:
            spellings += [self.handle, self.handle.replace(":", "@", 1), self.handle.partition(":")[0]]
        return typed == self.account.principal_id or fold(typed).removeprefix("@") in map(fold, spellings)

    def mention_in(self, text: str) -> JsonObject:
        names = {"display_name_at_time": self.display_name, "handle_at_time": self.handle}
        mention: JsonObject = {"kind": "mention", "subject_account_id": self.account.as_json()}
        mention |= {member: name for member, name in names.items() if name}
        original = _find_any([*_tags(mention), self.display_name], text)
        return mention | ({"mention_text_original": original} if original else {})


def find_person(people: Sequence[Person], typed: str, among: str = "member of that conversation") -> Person:
    found = [person for person in people if person.answers_to(typed)]
    if len(found) == 1:
        return found[0]
    raise no_one_person(people, typed, among)


def no_one_person(people: Sequence[Person], typed: str, among: str) -> BadInput:
    """For a name that nobody answers to, or several do."""
    found = [person for person in people if person.answers_to(typed)]
    choices = [_choice(person, people) for person in (found or people)[:_MOST_CHOICES]]
    if len(found or people) > _MOST_CHOICES:
        choices.append("another's handle, display name or principal id")
    return BadInput(
        f"{'More than one' if found else 'No'} {among} is called {quote(typed)}",
        f"write {' or '.join(choices)}" if choices else "",
    )


def mentions_of(content: object) -> list[JsonObject]:
    """Another app wrote the content block, so it may hold anything."""
    mentions = content.get("mentions") if isinstance(content, dict) else None
    return [each for each in mentions if isinstance(each, dict)] if isinstance(mentions, list) else []


def outlasts_edit(mention: JsonObject, old_text: str, new_text: str) -> bool:
    """A mention goes with its words. One that had none in the old text has lost nothing."""
    if original := _text_of(mention, "mention_text_original"):
        return _find_any([original, *_tags(mention)], new_text) is not None
    spellings = [*_tags(mention), _text_of(mention, "display_name_at_time")]
    return _find_any(spellings, new_text) is not None or _find_any(spellings, old_text) is None


def who_is(mention: JsonObject) -> str:
    name, handle = _text_of(mention, "display_name_at_time"), _text_of(mention, "handle_at_time")
    if name and handle:
        return f"{name} ({handle})"
    principal = _text_of(mention.get("subject_account_id"), "principal_id")
    return name or handle or _text_of(mention, "mention_text_original") or principal or "someone"


def _choice(person: Person, people: Sequence[Person]) -> str:
    for name in (person.handle, person.display_name):
        if name and sum(other.answers_to(name) for other in people) == 1:
            return repr(name) + (
                f" for {quote(person.display_name)}" if person.display_name and name is person.handle else ""
            )
    return repr(person.account.principal_id) + (
        f" for {quote(person.display_name)}" if person.display_name else ""
    )


def _tags(mention: JsonObject) -> list[str]:
    """The ways to write the person with an `@`, longest first."""
    handle, name = _text_of(mention, "handle_at_time") or "", _text_of(mention, "display_name_at_time") or ""
    names = (handle, name, handle.partition(":")[0], name.partition(" ")[0])
    return [f"@{each}" for each in sorted(names, key=len, reverse=True) if each]


def _find_any(spellings: Sequence[str | None], text: str) -> str | None:
    """`@ann` is not in `@anna` or `@ann.lee`. A script without spaces runs on, so only ASCII ends a word."""
    for spelling in filter(None, spellings):
        whole = rf"(?<![A-Za-z0-9_]){re.escape(spelling)}(?![A-Za-z0-9_\u00c0-\u052f]|[.-][A-Za-z0-9])"
        if found := re.search(whole, text, re.IGNORECASE):
            return found[0]
    return None


def _text_of(holder: object, member: str) -> str | None:
    value = holder.get(member) if isinstance(holder, dict) else None
    return value if isinstance(value, str) and value else None
