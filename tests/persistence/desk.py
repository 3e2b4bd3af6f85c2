"""The store with no engine around it: a test makes each call itself, and moves time by SQL."""

import os

from sqlalchemy import select, text, update

from dispatch.model.claims import Duty, Release
from dispatch.model.clock import TOLERATED_SKEW
from dispatch.model.deliveries import AttemptEnd, Finish, State, Wait
from dispatch.model.outcomes import Accepted, Result, Setback
from dispatch.ports.pipeline import Freeze, Load, Settlement
from dispatch.when.durations import HOUR, MINUTE
from persistence.db.database import Database
from persistence.db.sealing import Keyring
from persistence.store.shared.rows import to_delivery
from persistence.store.sql_store import SqlStore
from persistence.tables import deliveries, duties, holders, metadata
from persistence.views.lists import SqlViews
from tests.support import values

# Longer than any test, so that a lease ends only when the test ends it.
LEASE = 10 * MINUTE
MAX_LATE = 24 * HOUR
UNAVAILABLE = Setback(Result.RETRYABLE, "temporarily_unavailable")
TIMEOUT = Setback(Result.UNKNOWN, "timeout")


class Desk:
    def __init__(self, url):
        self.url = url
        self.master_key = os.urandom(32)
        self.database = Database(url)
        self.store = SqlStore(self.database, Keyring([self.master_key]))
        self.views = SqlViews(self.database)
        self.now = self.store.now()
        self.past, self.future = self.now - HOUR, self.now + HOUR

    def add(self, name="alice", *, station="north", **members):
        bundle = values.bundle(name, station=station, **members)
        return self.store.save_holder(bundle, values.identity(station), values.content_id("realm", name))

    def schedule(self, holder, number=1, *, due_at=None, **plan):
        """Already due, unless told otherwise."""
        sighting = values.written(number, due_at=due_at or self.past, **plan)
        assert self.store.mirror(holder.id, [sighting])
        return self.delivery(holder, number)

    def claims(self, duty=Duty.SEND, *, limit=100, ahead=0, **options):
        return self.store.claim(duty, limit=limit, ahead=ahead, lease=LEASE, **options).claims

    def claim(self, holder, duty=Duty.SEND):
        """This holder's claim and nobody else's, whether or not its duty was due."""
        self.set_duty(holder, duty, due_at=0)
        [claim] = self.claims(duty, limit=1)
        assert claim.holder.id == holder.id
        return claim

    def expire(self, claim):
        self.set_duty(claim.holder, claim.duty, leased_until=self.store.now() - 1)

    def take_over(self, claim):
        self.expire(claim)
        return self.claim(claim.holder, claim.duty)

    def release(self, claim, next_at=None):
        return self.store.release([Release(claim=claim, next_at=next_at)])[0]

    def load(self, claim, *, limit=100, ahead=0, **options):
        loaded = self.store.load([Load(claim=claim, limit=limit, ahead=ahead, **options)])[0]
        return loaded and [delivery.id for delivery in loaded.deliveries]

    def freezing(self, claim, delivery, *, confirmed_at=None):
        """By default the confirm is dated ahead, so that it cannot go stale on a slow machine."""
        return Freeze(
            claim=claim,
            delivery=delivery,
            frozen=values.authored(claim.holder, delivery),
            confirmed_at=confirmed_at or self.store.now() + TOLERATED_SKEW,
        )

    def freeze(self, claim, delivery, **options):
        return self.store.freeze([self.freezing(claim, delivery, **options)])[0]

    def frozen(self, claim, number=1, **plan):
        """A delivery with its first attempt open."""
        delivery = self.schedule(claim.holder, number, **plan)
        assert self.freeze(claim, delivery)
        return self.again(delivery)

    def retrying(self, claim, number=1, **plan):
        """A frozen delivery whose first attempt has failed."""
        delivery = self.frozen(claim, number, **plan)
        self.settle(claim, delivery, Wait(until=self.past, failed=True), UNAVAILABLE)
        return self.again(delivery)

    def sent(self, claim, number=1, **plan):
        delivery = self.frozen(claim, number, **plan)
        self.settle(claim, delivery, Finish(State.SENT), Accepted())
        return self.again(delivery)

    def settlement(self, claim, delivery, verdict, outcome=None):
        attempt = outcome and AttemptEnd(number=delivery.attempt_count, outcome=outcome)
        return Settlement(claim=claim, delivery=delivery, verdict=verdict, attempt=attempt, max_late=MAX_LATE)

    def settle(self, claim, delivery, verdict, outcome=None):
        return self.store.settle([self.settlement(claim, delivery, verdict, outcome)])[0]

    def delivery(self, holder, number=1):
        its = (deliveries.c.holder_id == holder.id) & (deliveries.c.id == values.plan_id(number))
        rows = self.run(select(deliveries).where(its))
        return self._open(rows[0]) if rows else None

    def again(self, delivery):
        return self._open(self.row(delivery))

    def row(self, delivery):
        return self.run(select(deliveries).where(deliveries.c.pk == delivery.pk))[0]

    def results(self, delivery):
        [view] = self.views.matching(delivery.id, delivery.holder_id)
        return [attempt.result for attempt in self.views.attempts(view)]

    def set(self, delivery, **columns):
        self.run(update(deliveries).where(deliveries.c.pk == delivery.pk).values(**columns))

    def set_holder(self, holder, **columns):
        self.run(update(holders).where(holders.c.id == holder.id).values(**columns))

    def set_duty(self, holder, duty, **columns):
        its = (duties.c.holder_id == holder.id) & (duties.c.duty == duty.value)
        self.run(update(duties).where(its).values(**columns))

    def everything(self, but=()):
        """Every row of every table, to show that a call changed nothing."""
        with self.database.transaction(writes=False) as tx:
            return {
                name: tx.connection.execute(select(table).order_by(*table.primary_key)).all()
                for name, table in metadata.tables.items()
                if name not in but
            }

    def run(self, statement):
        with self.database.transaction() as tx:
            result = tx.connection.execute(text(statement) if isinstance(statement, str) else statement)
            return result.all() if result.returns_rows else None

    def _open(self, row):
        [holder] = self.run(select(holders).where(holders.c.id == row.holder_id))
        return to_delivery(row, self.store.keyring.data_key(holder.master_key_id, holder.data_key))
