from collections import Counter

from dispatch.model.deliveries import State
from dispatch.model.outcomes import Result
from sandbox import faults
from tests.support.pipeline import REFUSED, UNAVAILABLE, ago, gate, reach, wait_until_retired
from tests.support.waiting import wait_until


def counted(rig, name, label, values):
    return +Counter({value: rig.metric(name, kind="send", **{label: value}) or 0 for value in values})


def test_each_attempt_and_each_final_state_is_counted_once_across_two_engines(make_rig, any_url, box):
    rig = make_rig(any_url, max_late="1h")
    alice = rig.enrol(box)
    alice.app.schedule("too late", ago(3601))
    for n, text in enumerate(["is plain", "is retried", "is refused", "is in doubt"]):
        alice.app.schedule(text, ago(60 - n))
    deleted, cancelled = (alice.app.schedule(text, ago(-3600)) for text in ("deleted", "cancelled"))
    rig.sync()
    alice.app.delete(deleted)
    rig.client.cancel(rig.delivery(cancelled))
    rig.sync()
    box.inject(UNAVAILABLE, match="is retried")
    box.inject(REFUSED, match="is refused")
    box.inject(faults.DropRequest(), match="is in doubt")
    box.inject(REFUSED, match="is in doubt")
    rig.start()
    rig.start()

    wait_until(lambda: all(delivery.state.is_final for delivery in rig.deliveries()))
    rig.stop()

    attempts = counted(rig, "attempts_total", "result", Result)
    assert attempts == {"committed": 2, "retryable": 1, "rejected": 2, "unknown": 1}
    assert attempts == Counter(result for found in rig.deliveries() for result in rig.results(found.id))
    finished = counted(rig, "deliveries_total", "state", State)
    assert finished == {"sent": 2, "failed": 1, "unknown": 1, "expired": 1, "cancelled": 2}
    assert rig.metric("attempt_duration_seconds_count", kind="send") == 6
    assert rig.metric("lateness_seconds_count", kind="send") == 2


def test_an_attempt_closed_by_a_takeover_is_not_counted_again_when_its_answer_arrives(make_rig, any_url, box):
    rig = make_rig(any_url, lease="1h", request_timeout="5m")
    plan_id = rig.enrol(box).app.schedule("hello", ago(1))
    reply = gate(box, after_work=True)
    rig.start()
    reach(reply)
    late_settle = rig.pause("before", "settle")
    reply.open()
    late_settle.wait()
    # The first engine must not take over from itself, since its settles would queue behind the paused one.
    first_claims = rig.pause("before", "tick")
    first_claims.wait()

    rig.sql("UPDATE duties SET leased_until = 0 WHERE duty = 'send'")
    rig.start()
    rig.wait_for(plan_id, State.SENT)
    wait_until_retired(rig, plan_id)
    first_claims.resume()
    late_settle.resume()
    rig.stop()

    assert rig.results(plan_id) == ["unknown", "duplicate"]
    assert counted(rig, "attempts_total", "result", Result) == {"unknown": 1, "duplicate": 1}
    assert counted(rig, "deliveries_total", "state", State) == {"sent": 1}
    assert rig.metric("leases_expired_total") == 1
