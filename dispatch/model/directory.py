"""What a holder's Realms and Strands are called, and which Strand a typed name means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

# With fewer characters, a mistyped title could be the ending of some id by chance.
_SHORTEST_ENDING = 4
_ENDING_SHOWN = 8


@dataclass(frozen=True, slots=True)
class NamedStrand:
    id: str
    realm_id: str
    # None where the Strand's metadata is encrypted.
    title: str | None = field(default=None, repr=False)
    realm_title: str | None = field(default=None, repr=False)
    is_default: bool = False
    is_active: bool = True
    # What the main Strand of a direct conversation is called, after its peer.
    alias: str | None = field(default=None, repr=False)

    @property
    def ending(self) -> str:
        return self.id[-_ENDING_SHOWN:]

    @property
    def label(self) -> str:
        """Every Strand has one, and it can be typed."""
        return self.alias or self.title or (self.is_default and self.realm_title) or self.ending

    @property
    def name(self) -> str:
        stands_alone = self.alias or (self.is_default and not self.title)
        return f"{self.realm_title}/{self.label}" if self.realm_title and not stands_alone else self.label


@dataclass(frozen=True, slots=True)
class Peer:
    """The other person of a direct conversation."""

    realm_id: str
    # The conversation's main Strand.
    strand_id: str
    principal_id: str
    station_id: str
    display_name: str | None = field(default=None, repr=False)
    handle: str | None = field(default=None, repr=False)

    @property
    def alias(self) -> str:
        return f"@{self.handle or self.display_name or self.principal_id}"


@dataclass(frozen=True, slots=True)
class NamedRealm:
    id: str
    title: str | None = field(default=None, repr=False)
    # False if the title came from the Realm's snapshot, since the list of Realms did not give it.
    is_title_listed: bool = True
    # When its Strands were listed. Zero if they have not been.
    read_at: int = 0
    strands: tuple[NamedStrand, ...] = ()
    peer: Peer | None = None

    def shared_with(self, peer: Peer | None) -> "NamedRealm":
        """Calls a direct conversation's main Strand after its peer."""
        if peer is None:
            return self
        strands = {strand.id: strand for strand in self.strands}
        main = strands.get(peer.strand_id) or NamedStrand(peer.strand_id, self.id)
        strands[main.id] = replace(main, alias=peer.alias)
        return replace(self, strands=tuple(strands.values()), peer=peer)

    def titled(self, title: str | None, is_listed: bool) -> "NamedRealm":
        if (title, is_listed) == (self.title, self.is_title_listed):
            return self
        strands = tuple(replace(strand, realm_title=title) for strand in self.strands)
        return replace(self, title=title, is_title_listed=is_listed, strands=strands)


@dataclass(frozen=True)
class Directory:
    realms: Mapping[str, NamedRealm] = field(default_factory=dict)
    # When the Station last listed the Realms.
    listed_at: int = 0
    # Strands that plans name and no Realm showed, with when they were looked for.
    unfound: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def strands(self) -> dict[str, NamedStrand]:
        return {strand.id: strand for realm in self.realms.values() for strand in realm.strands}

    def name_of(self, strand_id: str) -> str:
        return strand.name if (strand := self.strands.get(strand_id)) else strand_id

    def title_of(self, strand_id: str) -> str | None:
        strand = self.strands.get(strand_id)
        return strand.alias or strand.title if strand else None

    def with_realms(self, realms: Iterable[NamedRealm]) -> "Directory":
        return replace(self, realms={**self.realms, **{realm.id: realm for realm in realms}})

    def with_peers(self, peers: Iterable[Peer]) -> "Directory":
        known = ((self.realms.get(peer.realm_id) or NamedRealm(peer.realm_id), peer) for peer in peers)
        changed = [realm.shared_with(peer) for realm, peer in known if realm.peer != peer]
        return self.with_realms(changed) if changed else self

    def with_list(self, titles: Mapping[str, str | None], listed_at: int) -> "Directory":
        """A Station without a change feed lists no Realms, so an empty list removes none."""
        realms = {}
        for realm_id, title in titles.items():
            realm = self.realms.get(realm_id) or NamedRealm(realm_id)
            realms[realm_id] = realm.titled(title, True) if title or realm.is_title_listed else realm
        return replace(self, realms=realms or self.realms, listed_at=listed_at)

    def matches(self, typed: str) -> list[NamedStrand]:
        """An archived Strand gives way to an active one of the same name, but only within its Realm."""
        spelt, ending = fold(typed), typed.strip()
        found = self._by_spelling.get(spelt) or self._by_slug.get(spelt, {})
        if len(ending) >= _SHORTEST_ENDING:
            found = found | {key: strand for key, strand in self.strands.items() if key.endswith(ending)}
        with_active = {strand.realm_id for strand in found.values() if strand.is_active}
        return [strand for strand in found.values() if strand.is_active or strand.realm_id not in with_active]

    def realms_named_in(self, typed: str) -> list[str]:
        """The Realms that a name of the form `Realm/Strand` may be in."""
        spelt = fold(typed).removeprefix("#")
        return [
            realm.id
            for realm in self.realms.values()
            if realm.title and spelt.startswith((f"{fold(realm.title)}/", f"{slug(realm.title)}/"))
        ]

    def spelling(self, strand: NamedStrand) -> str:
        """What to type for this Strand and no other."""
        return strand.name if self._is_only(strand, fold(strand.name)) else strand.ending

    def shell_spelling(self, strand: NamedStrand) -> str:
        """As `spelling`, but as short as will do, and with nothing in it that a shell would interpret."""
        label = slug(strand.label)
        choices = (label, f"{slug(strand.realm_title or '')}/{label}") if label else ()
        if strand.alias and re.fullmatch(r"@[\w.:-]+", strand.alias, re.ASCII):
            return strand.alias
        return next((choice for choice in choices if self._is_only(strand, choice)), strand.ending)

    def _is_only(self, strand: NamedStrand, spelt: str) -> bool:
        found = self._by_spelling.get(spelt) or self._by_slug.get(spelt, {})
        rivals = (other for other in found.values() if other is not strand)
        return strand.id in found and all(
            strand.is_active and not other.is_active and other.realm_id == strand.realm_id for other in rivals
        )

    @cached_property
    def _by_spelling(self) -> dict[str, dict[str, NamedStrand]]:
        return self._index(as_slugs=False)

    @cached_property
    def _by_slug(self) -> dict[str, dict[str, NamedStrand]]:
        return self._index(as_slugs=True)

    def _index(self, as_slugs: bool) -> dict[str, dict[str, NamedStrand]]:
        spell = slug if as_slugs else fold
        index: dict[str, dict[str, NamedStrand]] = defaultdict(dict)
        for strand in self.strands.values():
            label, realm = spell(strand.label), spell(strand.realm_title or "")
            spellings = [label, f"#{label}"] if label else []
            if label and realm:
                spellings += [f"{realm}/{label}", f"{realm}/#{label}", f"#{realm}/{label}"]
            for spelling in spellings:
                index[spelling][strand.id] = strand
        return dict(index)


def is_id(typed: str) -> bool:
    """Whether it is meant as an id, well-formed or not."""
    return typed.startswith("ak:")


def fold(name: str) -> str:
    """Equal for names that differ only in letter case, spacing or Unicode form."""
    return re.sub(" ?/ ?", "/", " ".join(unicodedata.normalize("NFKC", name).casefold().split()))


def slug(name: str) -> str:
    """`Q3 planning!` as `q3-planning`."""
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in fold(name))
    return "-".join("".join(kept).split())
