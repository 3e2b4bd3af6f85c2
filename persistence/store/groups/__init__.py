"""Groups: their sealed state, and the asks that wake the duty which follows them."""

from collections.abc import Collection, Sequence

from dispatch.model.claims import Claim, Duty
from dispatch.model.groups import (
    GROUP_NOT_JOINED,
    GROUP_REMOVED,
    KEEP_INVITATIONS,
    KEEP_LOST_GROUPS,
    LONGEST_UNSCANNED,
    MOST_GROUPS,
    Membership,
    Standing,
    StoredPackage,
    Trouble,
    Welcome,
)
from dispatch.ports.groups import GroupChange, GroupStore, GroupWork
from dispatch.protocol.events import Scope
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Key
from persistence.store.groups import invitations
from persistence.store.shared.groups import (
    GROUP_COLUMNS,
    announce_joined,
    announce_lost,
    group_label,
    read_membership,
    seal_summary,
    to_membership,
)
from persistence.store.shared.locks import fence, holder_row, lock_or_fence
from persistence.store.shared.part import Part
from persistence.store.shared.sql import CLOCKS_AGREE
from persistence.store.shared.wakeups import wake_duties

_THIS_GROUP = "holder_id = :holder_id AND label = :label"
_ALL_GROUPS = Query(f"SELECT {GROUP_COLUMNS} FROM mls_groups WHERE holder_id = :holder_id")
_READ_STATE = Query(f"SELECT state FROM mls_groups WHERE {_THIS_GROUP}")

# Whatever is due beyond the horizon was put off by a fast clock.
_DUE_GROUPS = Query(
    f"""
    SELECT {GROUP_COLUMNS} FROM mls_groups WHERE holder_id = :holder_id AND (due_at <= {{now}} OR due_at > :horizon)
    ORDER BY urgent DESC, CASE WHEN standing = 'behind' THEN 0 ELSE 1 END, due_at LIMIT :limit
    """
)
_OUTLOOK = Query(
    f"""
    SELECT least(
            (SELECT min(due_at) FROM mls_groups WHERE holder_id = :holder_id),
            (SELECT min(due_at) FROM welcomes WHERE holder_id = :holder_id)) AS next_at,
        EXISTS (
            SELECT 1 FROM deliveries WHERE holder_id = :holder_id AND duty = 'send' AND finished_at IS NULL
              AND reason IN ('{GROUP_NOT_JOINED}', '{GROUP_REMOVED}')) AS is_awaited,
        EXISTS (
            SELECT 1 FROM deliveries WHERE holder_id = :holder_id AND duty = 'send' AND finished_at IS NULL
              AND due_at <= {{now}}) AS has_due_messages
    """
)
_MARK_DAMAGED = Query(
    f"""
    UPDATE mls_groups SET standing = 'broken', reason = '{Trouble.STATE_DAMAGED}', since = {{now}}, due_at = NULL,
        state = NULL, version = version + 1
    WHERE {_THIS_GROUP}
    """
)

_ASK_FOR_QUEUE = Query("UPDATE holders SET queue_asks = queue_asks + 1 WHERE id = :holder_id")
_ASK_FOR_SCAN = Query(
    f"UPDATE mls_groups SET due_at = least(due_at, :due_at), urgent = urgent OR :urgent WHERE {_THIS_GROUP}"
)
_HURRY_WELCOMES = Query("UPDATE welcomes SET due_at = {now} WHERE holder_id = :holder_id AND due_at > {now}")
_MARK_BEHIND = Query(
    f"""
    UPDATE mls_groups SET standing = 'behind', reason = NULL, since = {{now}}, due_at = {{now}}, failures = 0,
        version = version + 1
    WHERE {_THIS_GROUP}
    """
)

_ADD_GROUP = Query(
    f"""
    INSERT INTO mls_groups (holder_id, label, standing, since, summary)
    SELECT :holder_id, :label, 'absent', {{now}}, :summary
    WHERE (SELECT count(*) FROM mls_groups WHERE holder_id = :holder_id) < {MOST_GROUPS}
    """
)
_UPDATE_GROUP = Query(
    f"""
    UPDATE mls_groups
    SET version = version + 1, since = CASE WHEN standing = :standing THEN since ELSE {{now}} END,
        standing = :standing, reason = :reason, due_at = :due_at, urgent = :urgent, failures = :failures,
        summary = :summary, state = CASE WHEN :has_epoch THEN coalesce(:state, state) END
    WHERE {_THIS_GROUP}
    """
)


def _prune(table: str, key: str, is_old: str) -> Query:
    return Query(
        f"""
        WITH old AS MATERIALIZED (
            SELECT holder_id, {key} FROM {table} WHERE {is_old} AND {CLOCKS_AGREE}
            LIMIT :limit /*pg FOR UPDATE SKIP LOCKED */
        )
        DELETE FROM {table} WHERE (holder_id, {key}) IN (SELECT holder_id, {key} FROM old) RETURNING holder_id
        """
    )


_PRUNINGS = (
    _prune("key_packages", "ref", f"expires_at < {{now}} - {KEEP_INVITATIONS}"),
    _prune("welcomes", "label", f"received_at < {{now}} - {KEEP_INVITATIONS}"),
    _prune(
        "mls_groups",
        "label",
        f"standing <> 'joined' AND standing <> 'behind' AND since < {{now}} - {KEEP_LOST_GROUPS}",
    ),
)


class SqlGroupStore(Part, GroupStore):
    def membership(self, holder_id: int, scope: Scope) -> Membership:
        with self._reading(holder_id) as (tx, key):
            return read_membership(tx, key, holder_id, scope)

    def memberships(self, holder_id: int) -> dict[Scope, Membership]:
        with self._reading(holder_id) as (tx, key):
            rows = tx.run(_ALL_GROUPS, holder_id=holder_id)
        return {found.scope: found for row in rows if (found := to_membership(row, key))}

    def ask_for_group(
        self,
        holder_id: int,
        scope: Scope,
        stale_epoch: int | None = None,
        urgent: bool = True,
        claim: Claim | None = None,
    ) -> None:
        with self.database.transaction(durable=False) as tx:
            if (holder := lock_or_fence(tx, holder_id, claim)) is None:
                return
            key = self.keyring.key_of(holder)
            found = read_membership(tx, key, holder_id, scope)
            this = {"holder_id": holder_id, "label": group_label(key, scope)}
            if found.current and found.current.number == stale_epoch:
                tx.run(_MARK_BEHIND, None, **this)
            is_scanned = found.standing in (Standing.JOINED, Standing.BEHIND)
            due_at = found.due_at if not is_scanned or (found.failures and not found.current) else tx.now
            tx.run(_ASK_FOR_SCAN, None, **this, due_at=due_at, urgent=urgent)
            if found.standing is Standing.JOINING and urgent and not found.is_urgent:
                # Its Welcome may be waiting for room at a lower priority.
                tx.run(_HURRY_WELCOMES, holder_id=holder_id)
            if not is_scanned:
                tx.run(_ASK_FOR_QUEUE, holder_id=holder_id)
            wake_duties(tx, [(holder_id, Duty.GROUPS, tx.now)])

    def ask_for_queue(self, claim: Claim) -> None:
        with self.database.transaction(durable=False) as tx:
            if fence(tx, [claim]):
                tx.run(_ASK_FOR_QUEUE, holder_id=claim.holder.id)
                wake_duties(tx, [(claim.holder.id, Duty.GROUPS, tx.now)])

    def keep_welcomes(self, claim: Claim, welcomes: Sequence[Welcome]) -> bool:
        with self.database.transaction() as tx:
            if (key := self._fenced_key(tx, claim)) is None:
                return False
            wake_duties(tx, [(claim.holder.id, Duty.GROUPS, tx.now)])
            return invitations.add_welcomes(tx, key, claim.holder.id, welcomes)

    def group_work(self, claim: Claim, limit: int) -> GroupWork | None:
        holder_id = claim.holder.id
        with self.database.transaction(durable=False) as tx:
            if (key := self._fenced_key(tx, claim)) is None:
                return None
            horizon, groups = tx.now + LONGEST_UNSCANNED, []
            for row in tx.run(_DUE_GROUPS, holder_id=holder_id, horizon=horizon, limit=limit):
                if found := to_membership(row, key):
                    groups.append(found)
                else:
                    tx.run(_MARK_DAMAGED, holder_id=holder_id, label=row.label)
            packages = invitations.live_packages(tx, key, holder_id)
            welcomes = invitations.due_welcomes(tx, key, holder_id, horizon, limit)
            [outlook] = tx.run(_OUTLOOK, holder_id=holder_id)
            asks = holder_row(tx, holder_id).queue_asks
        waiting = bool(outlook.is_awaited), bool(outlook.has_due_messages)
        return GroupWork(packages, welcomes, groups, outlook.next_at, asks, *waiting)

    def group_state(self, holder_id: int, membership: Membership) -> bytes | None:
        with self._reading(holder_id) as (tx, key):
            rows = tx.run(_READ_STATE, holder_id=holder_id, label=group_label(key, membership.scope))
        return key.open(rows[0].state, _state_purpose(membership)) if rows and rows[0].state else None

    def live_packages(self, holder_id: int) -> list[StoredPackage]:
        with self._reading(holder_id) as (tx, key):
            return invitations.live_packages(tx, key, holder_id)

    def key_package(self, holder_id: int, refs: Collection[str]) -> StoredPackage | None:
        with self._reading(holder_id) as (tx, key):
            return invitations.find_package(tx, key, holder_id, refs)

    def save_packages(self, claim: Claim, packages: Sequence[StoredPackage]) -> bool:
        with self.database.transaction() as tx:
            if (key := self._fenced_key(tx, claim)) is not None:
                invitations.write_packages(tx, key, claim.holder.id, packages)
        return key is not None

    def save_welcome(self, claim: Claim, welcome: Welcome) -> bool:
        with self.database.transaction() as tx:
            if (key := self._fenced_key(tx, claim)) is not None:
                invitations.update_welcome(tx, key, claim.holder.id, welcome)
        return key is not None

    def save_group(self, claim: Claim, change: GroupChange) -> Membership | None:
        holder_id, wanted = claim.holder.id, change.membership
        with self.database.transaction() as tx:
            if (key := self._fenced_key(tx, claim)) is None:
                return None
            if (before := read_membership(tx, key, holder_id, wanted.scope)).version != wanted.version:
                return None
            _write_group(tx, key, holder_id, change)
            if change.welcome:
                invitations.update_welcome(tx, key, holder_id, change.welcome)
            invitations.delete_packages(tx, holder_id, [change.used_package] if change.used_package else [])
            if wanted.current and wanted.current != before.current:
                announce_joined(tx, key, holder_id, wanted.scope)
            elif (
                wanted.standing in (Standing.REMOVED, Standing.BROKEN) and wanted.standing != before.standing
            ):
                announce_lost(tx, key, holder_id, wanted.scope)
            return read_membership(tx, key, holder_id, wanted.scope)

    def prune_groups(self, limit: int) -> int:
        with self.database.transaction(durable=False) as tx:
            return sum(len(tx.run(query, limit=limit)) for query in _PRUNINGS)

    def _fenced_key(self, tx: Transaction, claim: Claim) -> Key | None:
        holder = fence(tx, [claim]).get(claim)
        return None if holder is None else self.keyring.key_of(holder)


def _write_group(tx: Transaction, key: Key, holder_id: int, change: GroupChange) -> None:
    wanted = change.membership
    this = {
        "holder_id": holder_id,
        "label": group_label(key, wanted.scope),
        "summary": seal_summary(key, wanted),
    }
    if not wanted.version:
        tx.run(_ADD_GROUP, None, **this)
    tx.run(
        _UPDATE_GROUP,
        None,
        **this,
        standing=wanted.standing.value,
        reason=wanted.reason and str(wanted.reason),
        due_at=wanted.due_at,
        urgent=wanted.is_urgent,
        failures=wanted.failures,
        has_epoch=wanted.epoch is not None,
        state=change.state and key.seal(change.state, _state_purpose(wanted)),
    )


def _state_purpose(membership: Membership) -> str:
    """Bound to the epoch's Event, so that a state never opens beside another epoch's root."""
    return f"group state {membership.epoch and membership.epoch.state_ref}"
