"""A lock on one holder's rows, in PostgreSQL. It is held until the neighbour has been served."""

import threading

import psycopg
import pytest

from dispatch.model.claims import Claim
from dispatch.model.deliveries import State
from tests.support.pipeline import UNAVAILABLE, ago, gate, reach, texts
from tests.support.waiting import wait_until

# Less than the 15 s after which PostgreSQL would end a statement that waits for the lock.
_PATIENCE_SECONDS = 12


@pytest.fixture
def rig(make_rig, postgres_url):
    return make_rig(postgres_url, lease="10m")


@pytest.fixture
def locker(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        yield connection


def lock(locker, name, table="holders"):
    column = "id" if table == "holders" else "holder_id"
    its_rows = f"{column} = (SELECT id FROM holders WHERE name = %s)"
    locker.execute(f"SELECT 1 FROM {table} WHERE {its_rows} FOR UPDATE", [name])


def claims_in(argument):
    if isinstance(argument, Claim):
        return [argument]
    if isinstance(argument, list | tuple):
        return [claim for item in argument for claim in claims_in(item)]
    return claims_in(argument.claim) if hasattr(argument, "claim") else []


def lock_before(rig, method, locker, table="holders"):
    """Lock the holder of the engine's next such call, and answer an event that is set once that is done."""
    locked, once = threading.Event(), threading.Lock()

    def hook(*arguments):
        if (claims := claims_in(arguments)) and once.acquire(blocking=False):
            lock(locker, claims[0].holder.name, table)
            locked.set()

    rig.hooks.before[method].append(hook)
    return locked


def serve_a_neighbour(rig, box, first_attempt_fails=False):
    """The engine itself finds the plan, sends it and retires it, which takes each of its pools."""
    neighbour = box.add_holder("neighbour")
    neighbour.app.schedule("free", ago(1))
    if first_attempt_fails:
        box.inject(UNAVAILABLE, holder=neighbour)
    rig.add(neighbour.bundle)
    wait_until(lambda: not neighbour.entries, _PATIENCE_SECONDS, "the neighbour's plan to be retired")
    assert texts(neighbour) == ["free"]


@pytest.mark.parametrize(
    ("method", "table"),
    [
        ("load", "holders"),
        ("freeze", "holders"),
        ("freeze", "deliveries"),
        ("open_attempts", "holders"),
        ("settle", "holders"),
        ("settle", "duties"),
        ("release", "holders"),
        ("record_retirements", "holders"),
    ],
)
def test_a_batch_passes_over_a_locked_holder_whose_message_then_goes_once(rig, box, locker, method, table):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("locked", ago(1))
    rig.sync()
    box.inject(UNAVAILABLE, holder=alice)
    locked = lock_before(rig, method, locker, table)
    rig.start()
    assert locked.wait(30)

    serve_a_neighbour(rig, box, first_attempt_fails=True)
    locker.rollback()

    rig.wait_for(plan_id, State.SENT)
    wait_until(lambda: not alice.entries, what="the plan to be retired")
    assert (texts(alice), rig.results(plan_id)) == (["locked"], ["retryable", "committed"])


def test_a_cancel_that_held_the_lock_beats_the_freeze_that_was_set_aside(rig, box, locker):
    alice = rig.enrol(box)
    plan_id = alice.app.schedule("called off", ago(1))
    rig.sync()
    locked = lock_before(rig, "freeze", locker)
    engine = rig.start()
    assert locked.wait(30)
    freezes = []
    rig.hooks.before["freeze"].append(freezes.append)
    wait_until(lambda: len(freezes) > 1, what="the freeze to be tried again")

    locker.execute("UPDATE deliveries SET state = 'cancelled', finished_at = 1")
    locker.commit()
    engine.stop()

    assert (box.submits, rig.results(plan_id)) == ([], [])


def test_more_locked_syncs_than_there_are_threads_leave_room_for_a_neighbour(rig, box, make_box, locker):
    stuck = [rig.enrol(box, f"stuck{n}") for n in range(5)]
    for holder in stuck:
        holder.app.schedule("locked", ago(1))
    listing = gate(box, "list", times=None)
    rig.start()
    wait_until(lambda: len(rig.sql("SELECT 1 FROM duties WHERE duty = 'sync' AND token IS NOT NULL")) == 5)
    locker.execute("SELECT 1 FROM holders FOR UPDATE")
    mirrored = set()
    rig.hooks.before["mirror"].append(lambda holder_id, *_: mirrored.add(holder_id))
    listing.open()
    wait_until(lambda: len(mirrored) == 5, _PATIENCE_SECONDS, "every sync to meet its lock")

    serve_a_neighbour(rig, make_box(feed=False))
    locker.rollback()

    wait_until(lambda: all(texts(holder) == ["locked"] for holder in stuck))


def test_a_locked_row_costs_neither_its_holder_nor_a_neighbour_the_claim(make_rig, postgres_url, box, locker):
    rig = make_rig(postgres_url, lease="4s")
    for name in ("locked", "neighbour"):
        rig.enrol(box, name).app.schedule(name, ago(1))
    submitting = gate(box, times=None)
    rig.start()
    reach(submitting)
    wait_until(lambda: len(box.submits) == 2)
    lock(locker, "locked")
    leases = "SELECT token, leased_until FROM duties WHERE duty = 'send' ORDER BY holder_id"
    first = rig.sql(leases)

    wait_until(lambda: rig.store.now() > max(row.leased_until for row in first), what="a whole lease to pass")

    now = rig.store.now()
    assert [row.token for row in rig.sql(leases) if row.leased_until > now] == [row.token for row in first]
    locker.rollback()
    submitting.open()
