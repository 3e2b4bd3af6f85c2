"""Reading a Strand's scope, state and encryption out of a Realm snapshot."""

from dataclasses import dataclass, replace
from functools import cache

from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Scope
from dispatch.protocol.ids import check_token_id


@dataclass(frozen=True, slots=True)
class StrandState:
    scope: Scope
    encrypted: bool
    # Why no message at all can be sent there, as a reason code.
    closed: str | None = None

    def refusal(self, plaintext: bool) -> str | None:
        return self.closed or ("scope_encrypted" if plaintext and self.encrypted else None)


def read_strands(snapshot: object, realm_id: str) -> dict[str, StrandState]:
    """The Strands whose scope the snapshot proves. One whose stream is not visible is left out."""
    try:
        return _read_strands(snapshot, realm_id)  # type: ignore[arg-type]
    except (AttributeError, KeyError, TypeError):
        raise ProtocolError("the Realm snapshot is malformed") from None


def _read_strands(snapshot: JsonObject, realm_id: str) -> dict[str, StrandState]:
    if snapshot["realm_id"] != realm_id:
        raise ProtocolError("the snapshot is of another Realm")
    rows: dict[str, list[JsonObject]] = {"strand": [], "mls_group": [], "realm_genesis": []}
    for row in snapshot["current_state_entries"]:
        rows.get(row["selector"]["kind"], []).append(row)
    visible = {_stream_name(head["stream_ref"]) for head in snapshot["visible_stream_heads"]}
    encrypted = {_stream_name(row["selector"]["scope_ref"]) for row in rows["mls_group"]}
    direct = any(
        row.get("value", {}).get("purpose") == "direct_conversation" for row in rows["realm_genesis"]
    )

    # A Realm has many Strands and few scopes.
    @cache
    def open_strand_in(circle_id: str | None) -> StrandState | None:
        scope = Scope(realm_id, circle_id)
        stream = _stream_name(scope.as_json())
        return StrandState(scope, stream in encrypted) if stream in visible or stream in encrypted else None

    strands = {}
    for row in rows["strand"]:
        if (value := row.get("value")) is not None and (
            state := open_strand_in(value.get("scope_circle_id"))
        ):
            closed = "unsupported_scope" if direct else _why_closed(value)
            strand_id = check_token_id(row["selector"]["strand_id"], "strand")
            strands[strand_id] = replace(state, closed=closed) if closed else state
    return strands


def _stream_name(ref: JsonObject) -> tuple[str, str, str | None]:
    """Strict, because a group whose scope matched nothing would make an encrypted scope look plain."""
    if not isinstance(kind := ref["kind"], str):
        raise ProtocolError("a scope in the Realm snapshot has no kind")
    circle_id = check_token_id(ref["circle_id"], "circle") if kind == "circle" else None
    return kind, check_token_id(ref["realm_id"], "realm"), circle_id


def _why_closed(strand: JsonObject) -> str | None:
    if strand.get("state", "active") != "active":
        return "strand_not_active"
    if (strand.get("tracks") or {}).get("discussion", {}).get("enabled") is False:
        return "track_disabled"
    return None
