"""How the holders' groups stand, for metrics and `doctor`. A group is never named, since its scope is sealed."""

from dataclasses import dataclass

from dispatch.model.groups import GROUP_WAITS, Standing
from dispatch.ports.views import GroupVitals
from persistence.db.database import Database, Transaction
from persistence.db.queries import Query

_OF_ACTIVE_HOLDERS = "mls_groups AS g JOIN holders AS h ON h.id = g.holder_id AND h.pause_reason IS NULL"
_STANDINGS = Query(
    f"SELECT g.standing, count(*) AS number, min(g.since) AS since FROM {_OF_ACTIVE_HOLDERS} GROUP BY g.standing"
)
_WAITS = Query(
    f"""
    SELECT d.reason, count(*) AS number FROM deliveries AS d CROSS JOIN holders AS h
    WHERE d.reason IN {GROUP_WAITS} AND d.duty = 'send' AND d.state IN ('scheduled', 'frozen')
      AND h.id = d.holder_id + 0 AND h.member_device IS NOT NULL AND h.pause_reason IS NULL
    GROUP BY d.reason
    """
)
_BY_HOLDER = Query(
    f"""
    SELECT h.name, g.standing, g.reason, count(*) AS number, min(g.since) AS since FROM {_OF_ACTIVE_HOLDERS}
    GROUP BY h.name, g.standing, g.reason ORDER BY h.name
    """
)
_WITHOUT_STOCK = Query(
    """
    SELECT h.name FROM holders AS h JOIN key_packages AS p ON p.holder_id = h.id WHERE h.pause_reason IS NULL
    GROUP BY h.name
    HAVING count(CASE WHEN p.state = 'new' THEN 1 END) > 0 AND count(CASE WHEN p.state = 'published' THEN 1 END) = 0
    ORDER BY h.name
    """
)


@dataclass(frozen=True, slots=True)
class GroupCount:
    """The groups of one holder that stand alike."""

    holder: str
    standing: Standing
    reason: str | None
    number: int
    since: int


def read_group_vitals(tx: Transaction) -> GroupVitals:
    rows = {Standing(row.standing): row for row in tx.run(_STANDINGS)}
    lagging = [rows[standing].since for standing in (Standing.JOINING, Standing.BEHIND) if standing in rows]
    return GroupVitals(
        standings={standing: row.number for standing, row in rows.items()},
        lagging_since=min(lagging, default=None),
        waits={row.reason: row.number for row in tx.run(_WAITS)},
    )


def count_groups(database: Database) -> list[GroupCount]:
    rows = database.read(_BY_HOLDER)
    return [GroupCount(row.name, Standing(row.standing), row.reason, row.number, row.since) for row in rows]


def holders_without_packages(database: Database) -> list[str]:
    """Returns those who have KeyPackages to upload, and none at their Station."""
    return [row.name for row in database.read(_WITHOUT_STOCK)]
