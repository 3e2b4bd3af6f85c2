"""Queueing notices, in the transaction of whatever caused them."""

from collections.abc import Iterable
from typing import Any

from dispatch.model.claims import Duty
from dispatch.model.notices import Notice
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.db.sealing import Keyring
from persistence.store.shared.rows import seal_plan
from persistence.store.shared.wakeups import wake_duties

_INSERT_NOTICES = Query(
    """
    INSERT INTO deliveries (holder_id, id, kind, duty, state, lane, due_at, wake_at, limits_from, revision, plan)
    SELECT v.holder_id, v.id, 'notice', 'wake', 'scheduled', v.lane, {now}, {now}, {now}, 0, v.plan
    FROM {rows} WHERE true ON CONFLICT (holder_id, id) DO NOTHING RETURNING holder_id, due_at
    """,
    rows="holder_id bigint, id text, lane text, plan bytea",
)


def notify(tx: Transaction, keyring: Keyring, notices: Iterable[tuple[Any, Notice]]) -> None:
    """Each notice comes with its holder's row. A notice's id follows from its cause, so a cause makes one."""
    rows = {}
    for holder, notice in notices:
        key = keyring.key_of(holder)
        label = key.label(notice.cause)
        plan = seal_plan(key, f"notice:{label}", notice.as_plan())
        rows[holder.id, label] = (holder.id, f"notice:{label}", label, plan)
    added = tx.run(_INSERT_NOTICES, list(rows.values()))
    wake_duties(tx, ((row.holder_id, Duty.WAKE, row.due_at) for row in added))
