"""A group's row, and waking the messages that wait for a group."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from dispatch.model.claims import Duty
from dispatch.model.groups import (
    GROUP_BEHIND,
    GROUP_WAITS,
    STANDING_WAITS,
    Epoch,
    Membership,
    Standing,
    Trouble,
)
from dispatch.model.policy import SCOPE_LIFETIME_WHEN_SHORT
from dispatch.ports.upkeep import Rescope
from dispatch.protocol.events import Scope
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.shared.rows import open_scope
from persistence.store.shared.wakeups import wake_duties, wake_lanes

BYTES_AS_TEXT = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
GROUP_COLUMNS = "label, version, standing, reason, since, due_at, urgent, failures, summary"

_SUMMARY = TypeAdapter(tuple[Scope, Epoch | None, int], config=BYTES_AS_TEXT)
_READ_GROUP = Query(f"SELECT {GROUP_COLUMNS} FROM mls_groups WHERE holder_id = :holder_id AND label = :label")

_UNFINISHED_MESSAGES = """
    SELECT pk, lane, scope, reason, due_at FROM deliveries
    WHERE holder_id = :holder_id AND duty = 'send' AND finished_at IS NULL
"""
_ALL_MESSAGES = Query(_UNFINISHED_MESSAGES)
_WAITING_OR_NEAR = Query(f"{_UNFINISHED_MESSAGES} AND (reason IN {GROUP_WAITS} OR wake_at < :near)")
_WAITING_FOR_STANDING = Query(f"{_UNFINISHED_MESSAGES} AND reason IN {STANDING_WAITS}")

_THESE = "holder_id + 0 = :holder_id AND pk IN (SELECT v.pk FROM {rows})"
_END_WAITS = Query(
    f"""
    UPDATE deliveries SET wake_at = least(wake_at, greatest(due_at, {{now}})), failures = 0, reason = NULL
    WHERE {_THESE} RETURNING lane, wake_at
    """,
    rows="pk bigint",
)
_CHECK_SCOPES_NOW = Query(
    f"UPDATE deliveries SET scope_due_at = {{now}} WHERE {_THESE} AND state = 'scheduled' RETURNING pk",
    rows="pk bigint",
)


def group_label(key: Key, scope: Scope) -> str:
    return key.label(f"group {scope.circle_id or scope.realm_id}")


def seal_summary(key: Key, membership: Membership) -> bytes:
    summary = _SUMMARY.dump_json((membership.scope, membership.epoch, membership.read_to))
    return key.seal(summary, f"group {group_label(key, membership.scope)}")


def to_membership(row: Any, key: Key) -> Membership | None:
    """Returns None for a row that is damaged."""
    with suppress(ValueError):
        scope, epoch, read_to = _SUMMARY.validate_json(key.open(row.summary, f"group {row.label}") or b"")
        return Membership(
            scope=scope,
            standing=Standing(row.standing),
            reason=row.reason,
            epoch=epoch,
            read_to=read_to,
            since=row.since,
            due_at=row.due_at,
            is_urgent=bool(row.urgent),
            failures=row.failures,
            version=row.version,
        )
    return None


def read_membership(tx: Transaction, key: Key, holder_id: int, scope: Scope) -> Membership:
    if not (rows := tx.run(_READ_GROUP, holder_id=holder_id, label=group_label(key, scope))):
        return Membership(scope)
    return membership_of(rows[0], key, scope)


def membership_of(row: Any, key: Key, scope: Scope) -> Membership:
    return to_membership(row, key) or Membership(
        scope, Standing.BROKEN, Trouble.STATE_DAMAGED, since=row.since, version=row.version
    )


def announce_joined(tx: Transaction, key: Key, holder_id: int, scope: Scope) -> None:
    """Messages that waited for the group go now, and those that are soon due get ready for its new epoch."""
    near = tx.run(_WAITING_OR_NEAR, holder_id=holder_id, near=tx.now + SCOPE_LIFETIME_WHEN_SHORT)
    messages = [row for row, its_scope in _with_scopes(key, near) if its_scope in (scope, None)]
    _end_waits(tx, holder_id, [row for row in messages if row.reason in GROUP_WAITS])
    _check_scopes_now(tx, holder_id, messages)


def announce_lost(tx: Transaction, key: Key, holder_id: int, scope: Scope) -> None:
    """Looking at the plans' scopes again is what warns the holder ahead of time."""
    messages = _with_scopes(key, tx.run(_ALL_MESSAGES, holder_id=holder_id))
    _check_scopes_now(tx, holder_id, [row for row, its_scope in messages if its_scope == scope])


def end_needless_waits(tx: Transaction, key: Key, holder_id: int) -> None:
    """A group may be installed after a worker has read its standing, and before the worker records its wait."""
    waiting = list(_with_scopes(key, tx.run(_WAITING_FOR_STANDING, holder_id=holder_id)))
    scopes = {scope for _, scope in waiting if scope}
    joined = {scope for scope in scopes if read_membership(tx, key, holder_id, scope).current}
    _end_waits(tx, holder_id, [row for row, scope in waiting if scope in joined])


def unless_joined_since(tx: Transaction, key: Key, holder_id: int, rescope: Rescope) -> Rescope:
    """A look at a plan can be overtaken in the same way. It then warns nobody, and is taken again."""
    was_outside = rescope.reason in STANDING_WAITS and rescope.reason != GROUP_BEHIND
    if (
        was_outside
        and rescope.check
        and read_membership(tx, key, holder_id, rescope.check.strand.scope).current
    ):
        return replace(rescope, reason=None, next_at=tx.now, notice=None)
    return rescope


def _with_scopes(key: Key, rows: Any) -> Iterator[tuple[Any, Scope | None]]:
    """A lane is one Strand, so one of its scope checks answers for all."""
    scopes: dict[str, Scope] = {}
    for row in rows:
        if row.lane not in scopes and (check := open_scope(row, key)):
            scopes[row.lane] = check.strand.scope
    return ((row, scopes.get(row.lane)) for row in rows)


def _end_waits(tx: Transaction, holder_id: int, rows: list[Any]) -> None:
    woken = tx.run(_END_WAITS, [(row.pk,) for row in rows], holder_id=holder_id)
    wake_duties(tx, ((holder_id, Duty.SEND, row.wake_at) for row in woken))
    wake_lanes(tx, holder_id, [row.lane for row in woken])


def _check_scopes_now(tx: Transaction, holder_id: int, rows: list[Any]) -> None:
    if tx.run(_CHECK_SCOPES_NOW, [(row.pk,) for row in rows if row.due_at > tx.now], holder_id=holder_id):
        wake_duties(tx, [(holder_id, Duty.SCOPES, tx.now)])
