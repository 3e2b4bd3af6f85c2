"""From rows to values, opening what is sealed, and back."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from dispatch.errors import DamagedHolder, command
from dispatch.model.bundle import Bundle
from dispatch.model.channels import CHANNEL, Channel
from dispatch.model.deliveries import Delivery, Frozen, Kind, ScopeCheck, State
from dispatch.model.holders import (
    BUNDLE_DAMAGED,
    CHANNEL_DAMAGED,
    HOLDERS_REMEMBERED,
    Checkpoint,
    Coverage,
    FeedPosition,
    Holder,
    RecordedStation,
)
from dispatch.model.stations import StationIdentity
from dispatch.protocol.events import Scope
from dispatch.protocol.snapshots import UNSUPPORTED_SCOPE, GroupRow, StrandState
from persistence.db.sealing import Key

# For `holders AS h JOIN stations AS s`.
HOLDER_COLUMNS = "h.*, s.url, s.service_id, s.trust_domain, s.gate_url, s.login_methods, s.held_until"

_UNSEALED_COLUMNS = """
    d.pk, d.holder_id, d.id, d.kind, d.state, d.reason, d.lane, d.due_at, d.wake_at, d.limits_from, d.max_late,
    d.finished_at, d.entry_key, d.revision, d.frozen_at, d.event_id, d.message_id, d.digest, d.attempt_count,
    d.attempt_open, d.may_have_landed, d.failures, d.takeovers, d.crashes, d.superseded, d.doubt_waived
"""
DELIVERY_COLUMNS = f"{_UNSEALED_COLUMNS}, d.plan, d.scope, d.body"
# A delivery as if its bytes had been erased, for work that would not use them.
DELIVERY_WITHOUT_BYTES = f"{_UNSEALED_COLUMNS}, NULL AS plan, NULL AS scope, NULL AS body"


def to_identity(row: Any) -> StationIdentity:
    return StationIdentity(row.url, row.service_id, row.trust_domain, row.gate_url, row.login_methods)


def to_checkpoint(row: Any) -> Checkpoint:
    return Checkpoint(
        row.last_attempt_at,
        row.last_success_at,
        row.coverage and Coverage(row.coverage),
        row.coverage_reason,
        row.entry_count,
        row.unreadable_count,
    )


def to_bundle(row: Any, key: Key) -> Bundle:
    with suppress(ValueError):
        return _open_bundle(key, row.bundle)
    raise DamagedHolder(
        f"The stored credentials of {row.name} are damaged", "add the holder's bundle again", BUNDLE_DAMAGED
    )


@lru_cache(maxsize=HOLDERS_REMEMBERED)
def _open_bundle(key: Key, sealed: bytes) -> Bundle:
    return Bundle.model_validate_json(key.open(sealed, "bundle") or b"")


def to_channel(row: Any, key: Key) -> Channel | None:
    """A damaged one is not taken for none, or the holder's reminders would go to the default channel."""
    if row.channel is None:
        return None
    with suppress(ValueError):
        return CHANNEL.validate_json(key.open(row.channel, "channel") or b"")
    raise DamagedHolder(
        f"The stored channel of {row.name} is damaged",
        f"set it again with {command('channel set')}",
        CHANNEL_DAMAGED,
    )


def to_memo(row: Any) -> dict[str, Any]:
    """A duty can do without its memo, so a damaged one is dropped."""
    with suppress(ValueError, RecursionError):
        if isinstance(memo := json.loads(row.memo), dict):
            return memo
    return {}


def to_holder(row: Any, key: Key) -> Holder:
    return Holder(
        id=row.id,
        version=row.version,
        bundle=to_bundle(row, key),
        station=RecordedStation(row.station_id, to_identity(row), row.held_until),
        control_realm_id=row.control_realm_id,
        pause_reason=row.pause_reason,
        added_at=row.added_at,
        device_added_at=row.device_added_at,
        checkpoint=to_checkpoint(row),
        feed=FeedPosition(row.feed_cursor, in_baseline=not row.feed_has_baseline),
        followed_at=row.followed_at,
        channel=to_channel(row, key),
        refresh_at=row.refresh_at,
        refresh_request=row.refresh_request and key.open(row.refresh_request, "refresh request"),
    )


def to_delivery(row: Any, key: Key) -> Delivery:
    """Damage is passed on as missing bytes, so that it ends this delivery and no other."""
    frozen = None
    if row.frozen_at is not None:
        body = row.body and key.open(row.body, f"body {row.id}")
        frozen = Frozen(body or b"", row.digest, row.event_id, row.message_id)
    return Delivery(
        pk=row.pk,
        holder_id=row.holder_id,
        id=row.id,
        kind=Kind(row.kind),
        state=State(row.state),
        reason=row.reason,
        lane=row.lane,
        due_at=row.due_at,
        wake_at=row.wake_at,
        limits_from=row.limits_from,
        max_late=row.max_late,
        finished_at=row.finished_at,
        entry_key=row.entry_key,
        revision=row.revision,
        stored_plan=row.plan and key.open(row.plan, f"plan {row.id}"),
        scope=open_scope(row, key),
        frozen=frozen,
        attempt_count=row.attempt_count,
        attempt_open=bool(row.attempt_open),
        may_have_landed=bool(row.may_have_landed),
        failures=row.failures,
        takeovers=row.takeovers,
        crashes=row.crashes,
        superseded=bool(row.superseded),
        doubt_waived=bool(row.doubt_waived),
    )


def open_scope(row: Any, key: Key) -> ScopeCheck | None:
    """A scope check that is not valid is simply looked up again."""
    with suppress(ValueError, TypeError, LookupError):
        return _to_scope(row.scope and key.open(row.scope, f"scope {row.lane}"))
    return None


def seal_plan(key: Key, delivery_id: str, plan: bytes) -> bytes:
    return key.seal(plan, f"plan {delivery_id}")


def seal_body(key: Key, delivery_id: str, body: bytes) -> bytes:
    return key.seal(body, f"body {delivery_id}")


def seal_scope(key: Key, lane: str, check: ScopeCheck | None) -> bytes | None:
    """Bound to the lane, so that the answer for one Strand never opens once the plan names another."""
    if check is None:
        return None
    strand = check.strand
    fields = [
        strand.scope.realm_id,
        strand.scope.circle_id,
        strand.encrypted,
        strand.closed,
        check.checked_at,
        strand.plaintext_until,
        check.heads,
        strand.direct,
        strand.group and (strand.group.epoch, strand.group.is_covered),
    ]
    return key.seal(json.dumps(fields).encode(), f"scope {lane}")


def _to_scope(opened: bytes | None) -> ScopeCheck | None:
    if not opened:
        return None
    realm_id, circle_id, encrypted, closed, checked_at, *rest = json.loads(opened)
    if len(rest) < 4:
        # The first release did not ask who may read the Realm's plaintext, and took a direct conversation for closed.
        direct = closed == UNSUPPORTED_SCOPE
        strand = StrandState(Scope(realm_id, circle_id), encrypted, None if direct else closed, direct=direct)
        return ScopeCheck(strand, checked_at=0)
    plaintext_until, heads, direct, group = rest
    strand = StrandState(
        Scope(realm_id, circle_id), encrypted, closed, plaintext_until, direct, group and GroupRow(*group)
    )
    return ScopeCheck(strand, checked_at, tuple(heads))
