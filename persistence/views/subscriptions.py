"""How far each subscription has come, for lists, metrics and `doctor`."""

from dispatch.model.subscriptions import SubscriptionState, SubscriptionView
from dispatch.ports.views import SubscriptionVitals
from persistence.db.database import Transaction
from persistence.db.queries import Query

_STATE = "CASE WHEN s.disabled THEN 'disabled' WHEN s.reason IS NOT NULL THEN 'failing' ELSE 'active' END"
_FIRST_UNTRIED = "e.number > s.tried_through ORDER BY e.number LIMIT 1"
_BEHIND_SINCE = f"""
    least(s.refused_since, CASE WHEN s.owed_through <= s.tried_through THEN NULL
        WHEN s.holder_id IS NULL THEN (SELECT e.at FROM events AS e WHERE {_FIRST_UNTRIED})
        ELSE (SELECT e.at FROM events AS e WHERE e.holder_id = s.holder_id AND {_FIRST_UNTRIED}) END)
"""
_LIST = f"""
    SELECT s.id, h.name AS holder, {_STATE} AS state, s.reason, s.created_at, s.last_success_at,
        {_BEHIND_SINCE} AS behind_since, s.missed
    FROM subscriptions AS s LEFT JOIN holders AS h ON h.id = s.holder_id
"""
_ALL = Query(f"{_LIST} ORDER BY s.created_at, s.id")
_OF_HOLDER = Query(f"{_LIST} WHERE s.holder_id = :holder_id ORDER BY s.created_at, s.id")
_BY_STATE = Query(
    f"SELECT state, count(*) AS number, min(behind_since) AS behind_since FROM ({_LIST}) AS listed GROUP BY state"
)


def read_subscriptions(tx: Transaction, holder_id: int | None) -> list[SubscriptionView]:
    rows = tx.run(_ALL if holder_id is None else _OF_HOLDER, holder_id=holder_id)
    return [SubscriptionView(**row._asdict() | {"state": SubscriptionState(row.state)}) for row in rows]


def read_subscription_vitals(tx: Transaction) -> SubscriptionVitals:
    rows = tx.run(_BY_STATE)
    lags = (row.behind_since for row in rows if row.state != SubscriptionState.DISABLED)
    return SubscriptionVitals(
        {SubscriptionState(row.state): row.number for row in rows}, min(filter(None, lags), default=None)
    )
