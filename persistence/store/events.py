"""Numbering, reading and pruning outcome events.

A trigger writes each event without a number. Numbers are given afterwards, by one transaction at a time and only
to events that have been committed, so an event that commits late is numbered late and no reader passes over it.
"""

from dispatch.model.events import BEFORE_ANY_EVENT, Cursor, EventPage, expired_cursor, unknown_cursor
from dispatch.ports.events import EventNews, EventStore
from persistence.db.database import Transaction
from persistence.db.queries import Query
from persistence.store.shared.events import (
    FIRST_UNNUMBERED_EVENT,
    events_between,
    latest_cursor,
    lock_event_log,
)
from persistence.store.shared.locks import new_token
from persistence.store.shared.part import Part

_EVENTS_PER_BATCH = 2000

_ANY_UNNUMBERED = Query(FIRST_UNNUMBERED_EVENT)

# Only the removal of a holder locks an event, and it deletes what it locks.
_NUMBER = Query(
    f"""
    WITH committed AS MATERIALIZED (
        SELECT pk FROM events WHERE number IS NULL ORDER BY pk LIMIT {_EVENTS_PER_BATCH} /*pg FOR UPDATE SKIP LOCKED */
    ), placed AS MATERIALIZED (SELECT pk, row_number() OVER (ORDER BY pk) AS place FROM committed)
    UPDATE events SET number = :latest + placed.place FROM placed WHERE events.pk = placed.pk
    """
)
_LAST_NUMBER = Query("SELECT max(number) AS number FROM events WHERE number > :latest")
_ADD_BATCH = Query("INSERT INTO event_batches (last_number, token, at) VALUES (:last, :token, {now})")
_OWE = Query(
    """
    UPDATE subscriptions SET owed_through = :last
    WHERE holder_id IS NULL OR EXISTS (
        SELECT 1 FROM events AS e WHERE e.holder_id = subscriptions.holder_id AND e.number > :latest)
    """
)

_TOKEN_OF = Query("SELECT token FROM event_batches WHERE last_number >= :number ORDER BY last_number LIMIT 1")
_OLDEST_BATCHES = Query("SELECT last_number, at, pruned FROM event_batches ORDER BY last_number LIMIT :limit")
_NEWS = Query(
    """
    SELECT holder_id, max(number) AS number FROM events WHERE number > :after AND number <= :through
    GROUP BY holder_id
    """
)

_CLOCK_IN_DOUBT = Query("SELECT 1 FROM stations WHERE clock_skew <> 0 LIMIT 1")
_COUNT_MISSED = Query(
    """
    UPDATE subscriptions
    SET tried_through = :through, missed = missed + CASE WHEN holder_id IS NULL
        THEN (SELECT count(*) FROM events AS e WHERE e.number > tried_through AND e.number <= :through)
        ELSE (SELECT count(*) FROM events AS e
            WHERE e.holder_id = subscriptions.holder_id AND e.number > tried_through AND e.number <= :through) END
    WHERE tried_through < :through AND tried_through < owed_through
    """
)
_DELETE_EVENTS = Query("DELETE FROM events WHERE number <= :through RETURNING pk")
# The last batch stays, emptied, so that numbering goes on from it and a cursor at its end is still known.
_DELETE_BATCHES = Query("DELETE FROM event_batches WHERE last_number < :through")
_MARK_PRUNED = Query("UPDATE event_batches SET pruned = true WHERE last_number = :through")


class SqlEventStore(Part, EventStore):
    def number_events(self) -> bool:
        with self.database.look_up() as tx:
            if not tx.run(_ANY_UNNUMBERED):
                return False
        # Durable, or a crash could give a number that a reader has seen to another event.
        with self.database.transaction() as tx:
            latest = lock_event_log(tx).number
            tx.run(_NUMBER, latest=latest)
            if (last := tx.run(_LAST_NUMBER, latest=latest)[0].number) is None:
                return False
            tx.run(_ADD_BATCH, last=last, token=new_token())
            tx.run(_OWE, latest=latest, last=last)
        return bool(last - latest == _EVENTS_PER_BATCH)

    def latest_cursor(self) -> Cursor:
        with self.database.look_up() as tx:
            return latest_cursor(tx)

    def read_events(self, holder_id: int | None, after: Cursor | None, limit: int) -> EventPage:
        with self.database.look_up() as tx:
            latest = latest_cursor(tx)
            events = events_between(tx, holder_id, after.number if after else 0, latest.number, limit)
            # A page that is not full has come to the end, whoever the last events were for.
            next_cursor = _cursor_at(tx, events[-1].number) if len(events) == limit else latest
            # Checked last, so that pruning cannot open a gap between the check and the read.
            if after is not None:
                [oldest] = tx.run(_OLDEST_BATCHES, limit=1) or [None]
                if oldest and oldest.pruned and after.number < oldest.last_number:
                    raise expired_cursor()
                if after != BEFORE_ANY_EVENT and after != _cursor_at(tx, after.number):
                    raise unknown_cursor()
        return EventPage(events, next_cursor or latest)

    def event_news(self, after: int) -> EventNews:
        with self.database.look_up() as tx:
            latest = latest_cursor(tx)
            rows = tx.run(_NEWS, after=after, through=latest.number) if latest.number > after else ()
        return EventNews(latest, dict(rows))

    def prune_events(self, keep: int) -> int | None:
        with self.database.look_up() as tx:
            through = None if tx.run(_CLOCK_IN_DOUBT) else _prunable_through(tx, tx.now - keep)
        if through is None:
            return None
        with self.database.transaction(durable=False) as tx:
            lock_event_log(tx)
            for statement in (_COUNT_MISSED, _DELETE_BATCHES, _MARK_PRUNED):
                tx.run(statement, through=through)
            return len(tx.run(_DELETE_EVENTS, through=through))


def _cursor_at(tx: Transaction, number: int) -> Cursor | None:
    return next((Cursor(number, row.token) for row in tx.run(_TOKEN_OF, number=number)), None)


def _prunable_through(tx: Transaction, before: int) -> int | None:
    """Whole batches go, and only from the start of the log, so that what is kept has no gap."""
    start, through = 0, None
    for batch in tx.run(_OLDEST_BATCHES, limit=_EVENTS_PER_BATCH):
        if batch.pruned:
            start = batch.last_number
        elif batch.at <= before and batch.last_number - start <= _EVENTS_PER_BATCH:
            through = batch.last_number
        else:
            break
    return through
