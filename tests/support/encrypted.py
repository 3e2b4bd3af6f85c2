"""Sends to the sandbox's encrypted scopes, and takes the database back to an earlier time."""

import json

from sqlalchemy import delete, insert, select

from dispatch.model.deliveries import State
from persistence.tables import metadata
from tests.support.membership import ask, consenting, wait_in_step
from tests.support.pipeline import ago
from tests.support.waiting import wait_until


def in_a_group(rig, box, direct=False, **options):
    """Returns a holder who consents, and a scope whose group the running engine has joined."""
    alice = consenting(rig, box)
    room = alice.mls.add_direct("bob", **options) if direct else alice.mls.add_realm("Team", **options)
    rig.start()
    join(rig, room)
    return alice, room


def join(rig, room):
    """Without a change feed, a Welcome would lie in the queue for a minute."""
    wait_until(lambda: room.has_device, what="the app to add the device")
    ask(rig, room)
    wait_in_step(rig, room)


def plan(rig, holder, room, text="hello", at=None, **options):
    plan_id = holder.app.schedule(text, ago(0) if at is None else at, room.strand_id, **options)
    rig.sync()
    return plan_id


def deliver(rig, holder, room, text="hello", **options):
    return rig.wait_for(plan(rig, holder, room, text, **options), State.SENT)


def events(box):
    return [json.loads(submit.body)["event"] for submit in box.submits]


def closures(rig, plan_id):
    return [event.reason for event in rig.views.superseded(rig.delivery(plan_id))]


def wait_until_superseded(rig, plan_id):
    wait_until(lambda: rig.delivery(plan_id) and closures(rig, plan_id), what="the Event to be superseded")


def copy_database(database):
    with database.transaction() as tx:
        return {
            table: [row._asdict() for row in tx.execute(select(table))] for table in metadata.sorted_tables
        }


def restore_database(database, copy):
    with database.transaction() as tx:
        for table in reversed(copy):
            tx.execute(delete(table))
        for table, rows in copy.items():
            if rows:
                tx.execute(insert(table), rows)
