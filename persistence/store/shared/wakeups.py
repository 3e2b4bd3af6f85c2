"""Bringing forward the time at which a duty or a lane is next looked at."""

from collections.abc import Iterable, Sequence

from dispatch.model.claims import Duty
from persistence.db.database import Transaction
from persistence.db.queries import Query

# `again_at` keeps the news for a claim that is under way, whose release would overwrite `due_at`.
_WAKE_DUTY = Query(
    """
    UPDATE duties SET due_at = least(duties.due_at, v.at), again_at = least(duties.again_at, v.at)
    FROM {rows} WHERE duties.holder_id = v.holder_id AND duties.duty = v.duty
    """,
    rows="holder_id bigint, duty text, at bigint",
)

# A delivery behind a waiting one sleeps as long as that does. If that one goes away, the rest must wake.
_WAKE_LANES = Query(
    """
    UPDATE deliveries SET wake_at = due_at
    FROM {rows}
    WHERE deliveries.lane = v.lane AND holder_id + 0 = :holder_id AND finished_at IS NULL
      AND state = 'scheduled' AND wake_at > due_at AND failures = 0
    RETURNING duty, due_at
    """,
    rows="lane text",
)


def wake_duties(tx: Transaction, wakes: Iterable[tuple[int, Duty | str, int]]) -> None:
    earliest: dict[tuple[int, str], int] = {}
    for holder_id, duty, at in wakes:
        earliest[holder_id, str(duty)] = min(at, earliest.get((holder_id, str(duty)), at))
    tx.run(_WAKE_DUTY, [(*duty, at) for duty, at in earliest.items()])


def wake_lanes(tx: Transaction, holder_id: int, lanes: Sequence[str]) -> None:
    woken = tx.run(_WAKE_LANES, [(lane,) for lane in set(lanes)], holder_id=holder_id)
    wake_duties(tx, ((holder_id, row.duty, row.due_at) for row in woken))
