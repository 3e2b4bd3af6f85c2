"""Saved items: an entry for each item, under a key that shows neither its collection nor its target."""

import re
import unicodedata
from dataclasses import dataclass, field

from dispatch.protocol import canonical
from dispatch.protocol.account_data import derive_key_segment, namespace_key
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.reminders import targeted_members

SAVED_PREFIX = "ak.saved.v1:"

_MEMBERS = frozenset({"collection_title", "kind", "target_ref", "updated_hlc"})
# Unicode's White_Space. Python's own idea of it adds U+001C to U+001F.
_WHITE_SPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
_WHITE_SPACE_RUN = re.compile(f"[{_WHITE_SPACE}]+")
# Added in Unicode 15.1, and the only simple foldings that follow from no other case mapping.
_FOLDINGS_OF_THEIR_OWN = {"\u1fd3": "\u0390", "\u1fe3": "\u03b0", "\ufb05": "\ufb06"}


@dataclass(frozen=True, slots=True)
class SavedItem:
    title: str = field(repr=False)
    target_ref: str = field(repr=False)
    note: str | None = field(repr=False)
    updated_hlc: Hlc

    @classmethod
    def parse(cls, value: object) -> "SavedItem":
        members = targeted_members(value, "saved_item", _MEMBERS, frozenset({"note"}))
        title = members["collection_title"]
        if not (isinstance(title, str) and sdk_title(title)):
            raise ProtocolError("the saved item's collection has no title")
        if not isinstance(members.get("note", ""), str):
            raise ProtocolError("a saved item's note is not a string")
        return cls(title, members["target_ref"], members.get("note"), Hlc.parse(members["updated_hlc"]))

    @property
    def collection(self) -> str:
        """Equal for any two titles that either rule takes for one, since the spec's is the coarser."""
        return spec_title(self.title)

    def as_json(self) -> JsonObject:
        return {
            "collection_title": self.title,
            "kind": "saved_item",
            "target_ref": self.target_ref,
            "updated_hlc": str(self.updated_hlc),
            **({} if self.note is None else {"note": self.note}),
        }


def sdk_title(title: str) -> str:
    return unicodedata.normalize("NFC", title.strip(_WHITE_SPACE))


def spec_title(title: str) -> str:
    return _WHITE_SPACE_RUN.sub(" ", simple_case_fold(sdk_title(title)))


TITLE_RULES = {"sdk": sdk_title, "spec": spec_title}


def simple_case_fold(text: str) -> str:
    """Statuses C and S of CaseFolding.txt: a character for a character, where `casefold` makes ß into ss."""
    return "".join(map(_fold_character, text))


def saved_key(secret: bytes, normalised_title: str, target_ref: str) -> str:
    namespace = namespace_key(secret)
    collection = derive_key_segment(namespace, normalised_title.encode())
    parts = (collection.encode(), canonical.encode(target_ref))
    item = derive_key_segment(namespace, b"".join(len(part).to_bytes(8, "big") + part for part in parts))
    return f"{SAVED_PREFIX}{collection}:{item}"


def _fold_character(character: str) -> str:
    if character in _FOLDINGS_OF_THEIR_OWN:
        return _FOLDINGS_OF_THEIR_OWN[character]
    # Where the full folding is longer, the simple one is the lower case, unless that is longer too.
    return next((form for form in (character.casefold(), character.lower()) if len(form) == 1), character)
