"""Reading a Strand's scope, state and encryption, and who may read plaintext, out of a Realm snapshot."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from dispatch.protocol.canonical import MAX_SAFE_INTEGER, JsonObject
from dispatch.protocol.content import CIPHER_SUITE
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import check_token_id, did_core_of
from dispatch.protocol.timestamps import parse_timestamp

PLAINTEXT_NOT_ALLOWED = "plaintext_not_allowed"
UNSUPPORTED_SCOPE = "unsupported_scope"
FOREVER = MAX_SAFE_INTEGER
# The Station judges expiry at the commit and by its own clock, which may be 30 s ahead of ours.
_EXPIRY_MARGIN = 40_000
_LONGEST_TITLE = 1000
_READERS = {"kind": "realm_plaintext_visible_services"}


@dataclass(frozen=True, slots=True)
class GroupRow:
    """The state of a scope's MLS group, as its Station has it."""

    # None if the group is under another scheme or cipher suite than ours.
    epoch: int | None
    # False from a change of members until the Commit for it, during which nobody may send.
    is_covered: bool = True


@dataclass(frozen=True, slots=True)
class StrandState:
    scope: Scope
    encrypted: bool
    # Why no message at all can be sent there, as a reason code.
    closed: str | None = None
    # The instant from which the Realm's governing Station is not to be shown a message's text.
    plaintext_until: int = 0
    direct: bool = False
    # An encrypted scope has none if that was learnt in another way than from a snapshot.
    group: GroupRow | None = None

    def refusal(self, plaintext: bool, at: int) -> str | None:
        """Why a payload cannot be sent there as it is."""
        if self.direct:
            return UNSUPPORTED_SCOPE
        if self.closed or not plaintext:
            return self.closed
        if self.encrypted:
            return "scope_encrypted"
        return None if at < self.plaintext_until else PLAINTEXT_NOT_ALLOWED


class Snapshot:
    """What a snapshot proves, once `read` has run to its end."""

    def __init__(self, realm_id: str) -> None:
        self.realm_id = realm_id
        # The Station that signed it.
        self.governor: str | None = None
        self.title: str | None = None
        self.plaintext_until = 0
        # A Strand whose stream is not visible is left out.
        self.strands: dict[str, StrandState] = {}
        # The position of each visible stream's latest commit.
        self.heads: dict[Scope, int | None] = {}
        self.groups: dict[Scope, GroupRow] = {}
        self._inactive_circles: set[str] = set()
        self.is_direct = False

    def read(self, document: JsonObject) -> Iterator[None]:
        """Yields after each row, so that the caller can let other work run."""
        try:
            yield from self._read(document)
        except (AttributeError, KeyError, TypeError):
            raise ProtocolError("the Realm snapshot is malformed") from None

    def _read(self, document: JsonObject) -> Iterator[None]:
        if document["realm_id"] != self.realm_id:
            raise ProtocolError("the snapshot is of another Realm")
        with suppress(AttributeError, KeyError, TypeError, ProtocolError):
            self.governor = did_core_of(document["signature"]["verification_method"].partition("#")[0])
        strands, settings = [], []
        for row in document["current_state_entries"]:
            selector, value = row["selector"], row.get("value")
            if (kind := selector["kind"]) == "strand" and value is not None:
                strands.append(row)
            elif kind == "mls_group" and (scope := scope_of_stream(selector["scope_ref"])):
                self.groups[scope] = _group_row(value)
            elif kind == "circle" and value is not None and value.get("state", "active") != "active":
                self._inactive_circles.add(selector["circle_id"])
            elif kind == "realm_genesis" and value is not None:
                self.is_direct |= value.get("purpose") == "direct_conversation"
            elif kind == "realm_profile" and isinstance(value, dict):
                self.title = as_title(value.get("title"))
            elif selector == _READERS:
                settings.append(value)
            yield
        for head in document["visible_stream_heads"]:
            if scope := scope_of_stream(head["stream_ref"]):
                self.heads[scope] = as_position(head.get("stream_position"))
            yield
        for reader in _readers(settings):
            self.plaintext_until = max(self.plaintext_until, _plaintext_until(reader, self.governor))
            yield
        for row in strands:
            self._add_strand(row["selector"]["strand_id"], row["value"])
            yield

    def _add_strand(self, strand_id: object, strand: JsonObject) -> None:
        scope = Scope(self.realm_id, strand.get("scope_circle_id"))
        if (group := self.groups.get(scope)) or scope in self.heads:
            closed = self._why_closed(strand, scope)
            state = StrandState(scope, group is not None, closed, self.plaintext_until, self.is_direct, group)
            self.strands[check_token_id(strand_id, "strand")] = state

    def _why_closed(self, strand: JsonObject, scope: Scope) -> str | None:
        if scope.circle_id in self._inactive_circles:
            return "circle_not_active"
        if strand.get("state", "active") != "active":
            return "strand_not_active"
        discussion = (strand.get("tracks") or {}).get("discussion")
        is_open = isinstance(discussion, dict) and discussion.get("enabled") is not False
        return None if is_open else "track_disabled"


def scope_of_stream(ref: JsonObject) -> Scope | None:
    """None for a kind of stream that sendlater does not write to.

    It is strict, because a group whose scope matched nothing would make an encrypted scope look plain.
    """
    if not isinstance(kind := ref["kind"], str):
        raise ProtocolError("a scope in the Realm snapshot has no kind")
    circle_id = check_token_id(ref["circle_id"], "circle") if kind == "circle" else None
    scope = Scope(check_token_id(ref["realm_id"], "realm"), circle_id)
    return scope if kind in ("realm", "circle") else None


def as_position(value: object) -> int | None:
    return value if type(value) is int and 0 <= value <= MAX_SAFE_INTEGER else None


def as_title(value: object) -> str | None:
    """JSON can spell half of a surrogate pair, which could not be stored."""
    if not (isinstance(value, str) and value.strip()):
        return None
    return value[:_LONGEST_TITLE].encode(errors="replace").decode()


def _group_row(value: object) -> GroupRow:
    match value:
        case {"cipher_suite": suite, "epoch": str() as epoch, **rest} if suite == CIPHER_SUITE:
            if epoch.isascii() and epoch.isdigit() and len(epoch) <= 20:
                is_covered = rest.get("covered_key_access_revision") == rest.get(
                    "current_key_access_revision"
                )
                return GroupRow(int(epoch), is_covered)
    return GroupRow(None)


def _readers(settings: list[object]) -> list[object]:
    """A Realm has one setting or none. Anything else names no reader."""
    match settings:
        case [{"services": list() as readers}]:
            return readers
    return []


def _plaintext_until(reader: object, governor: str | None) -> int:
    match reader:
        case {
            "service_id": str() as named,
            "visibility": "private_plaintext",
            "data_classes": [*classes],
        } if named == governor and "message_content" in classes:
            assert isinstance(reader, dict)
            if (expires_at := reader.get("expires_at")) is None:
                return FOREVER
            with suppress(ProtocolError):
                return parse_timestamp(expires_at) - _EXPIRY_MARGIN
    return 0
