"""Follows a delivery through the pipeline, and stops it at chosen points."""

import threading
import time
from dataclasses import replace

from dispatch.model.claims import Duty, Release
from dispatch.ports.upkeep import Rescope
from dispatch.when.durations import MINUTE
from sandbox import faults
from tests.support.waiting import wait_until

UNAVAILABLE = faults.Problem(503, "temporarily_unavailable")
REFUSED = faults.Rejected("capability_denied")


def ago(seconds):
    return time.time() - seconds


def texts(holder):
    return [message.text for message in holder.messages]


def submitted(box):
    return [submit.text for submit in box.submits]


def requests(box, operation):
    return [request for request in box.requests if request.operation == operation]


def wait_past(instant):
    wait_until(lambda: time.time() > instant, what="the time to pass")


def wait_for_reason(rig, plan_id, reason):
    wait_until(lambda: (found := rig.delivery(plan_id)) and found.reason == reason, what=f"reason {reason}")


def wait_until_retired(rig, plan_id):
    """Until nothing more is owed to the Station for this final delivery."""
    owed = "SELECT 1 FROM deliveries WHERE id = :id AND (finished_at IS NULL OR retire_at IS NOT NULL)"
    wait_until(lambda: not rig.sql(owed, id=plan_id), what="the retirement to end")


def gate(box, operation="submit", after_work=False, **where):
    parked = faults.Gate(after_work)
    box.inject(parked, operation, **where)
    return parked


def reach(parked):
    assert parked.reached.wait(30), "no request reached the gate"


def after_call(rig, method):
    """An event that is set once an engine's next call of a store method has returned."""
    returned = threading.Event()
    rig.hooks.after[method].append(lambda *_: returned.set())
    return returned


def after_release(rig, duty=Duty.SEND):
    """An event that is set once an engine has given back a claim to this duty."""
    released = threading.Event()

    def note(releases):
        if any(release.claim.duty is duty for release in releases):
            released.set()

    rig.hooks.after["release"].append(note)
    return released


def raising_once(error):
    errors = [error]

    def hook(*_):
        if errors:
            raise errors.pop()

    return hook


def stop_while_frozen(rig, box, *plan_ids):
    """Leave the plans frozen, with no attempt that can have landed and no engine running."""
    outage = box.inject(UNAVAILABLE, times=None)
    engine = rig.start()
    wait_until(
        lambda: all(rig.delivery(plan_id) and "retryable" in rig.results(plan_id) for plan_id in plan_ids),
        what="a failed attempt of each plan",
    )
    engine.stop()
    outage.clear()


def age_answers(rig, age=2 * MINUTE):
    """Make the stored answers older, and have the scopes duty leave them alone."""
    rig.sql("UPDATE deliveries SET scope_due_at = 0 WHERE state = 'scheduled'")
    rig.sql("UPDATE duties SET due_at = 0 WHERE duty = 'scopes'")
    [claim] = rig.store.claim(Duty.SCOPES, 1, 0, MINUTE).claims
    rescopes = [
        Rescope(d, replace(d.scope, checked_at=d.scope.checked_at - age), None, None)
        for d in rig.store.due_for_scope_check([(claim, 100)])[0]
    ]
    rig.store.record_scopes([(claim, each) for each in rescopes])
    rig.store.release([Release(claim, None)])


def make_due(rig, holder, plan_id):
    holder.app.edit(plan_id, at=ago(1))
    rig.sync()
