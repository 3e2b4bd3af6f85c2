"""Pins by themselves."""

import pytest

from dispatch.channels.sentences import in_words
from dispatch.model.deliveries import Kind
from dispatch.model.notices import NoticeType
from dispatch.model.wakeup import WakeUp
from sandbox import faults
from tests.support.commands import TARGET, heard, refuse, said, succeed, use_webhook
from tests.support.pins import announce, kinds_submitted, pinned, post, standing, start
from tests.support.pipeline import REFUSED, UNAVAILABLE, wait_for_reason
from tests.support.privacy import everything_stored
from tests.support.waiting import wait_until


def test_pins_are_added_moved_and_removed(rig, alice):
    a, b, c, d = (post(alice, text) for text in "abcd")
    start(rig)

    def after(*arguments):
        assert succeed(rig, "pin", *arguments)["state"] == "sent"
        return pinned(rig, alice.strand_id)

    assert f"Pinned {a} in General." in rig.cli("pin", "add", a).out.splitlines()
    assert after("add", b) == [a, b]
    assert after("add", c, "--before", b) == [a, c, b]
    assert after("reorder", b, "--first") == [b, a, c]
    assert after("reorder", a, "--after", c) == [b, c, a]
    assert after("add", d) == [b, c, a, d]
    assert after("reorder", d, "--rank", "1") == [d, b, c, a]
    assert after("remove", d, "--expected-rank", "1") == [b, c, a]
    assert [entry.command for entry in rig.views.audit(None, 3)] == ["pin remove", "pin reorder", "pin add"]


def test_a_refusal_is_explained_and_changes_nothing(rig, alice):
    a, b = post(alice, "a"), post(alice, "b")
    secret = post(alice, "secret", alice.add_strand(circle=True))
    start(rig)
    succeed(rig, "pin", "add", a, "--rank", "0")

    refuse(rig, 3, "(pin_target_not_pinned)", "pin", "reorder", b, "--rank", "5")
    refuse(rig, 3, "(failed_precondition)", "pin", "remove", a, "--expected-rank", "1")
    refuse(rig, 3, "(neighbour_not_pinned)", "pin", "reorder", a, "--after", b)
    refuse(rig, 3, "(rank_exhausted)", "pin", "add", b, "--first")
    refused = rig.cli("pin", "add", secret, "--in", alice.strand_id, "--json")

    assert (refused.status, refused.json["reason"]) == (1, "not_found")
    assert pinned(rig, alice.strand_id) == [a]


def test_each_home_has_its_own_pins_and_encryption_is_no_obstacle(rig, alice):
    private = alice.add_strand(circle=True, encrypted=True)
    circle = succeed(rig, "strands", "--realm", alice.realm_id)["items"][-1]["circle_id"]
    message = post(alice)
    wanted = {alice.realm_id: [alice.strand_id], circle: [private], private: [message], alice.strand_id: []}
    start(rig)

    for home, targets in wanted.items():
        for target in targets:
            succeed(rig, "pin", "add", target, "--in", home)

    assert {home: pinned(rig, home) for home in wanted} == wanted


def test_changes_set_for_one_time_all_go_and_in_the_order_given(any_rig, box, monkeypatch):
    rig = any_rig
    alice = rig.enrol(box)
    message, now = post(alice), rig.store.now()
    monkeypatch.setattr("worker.cli.pins.parse_when", lambda *_: now)
    actions = ("remove", "add", "remove", "add", "remove")
    ids = [succeed(rig, "pin", action, message, "--at", "noon")["id"] for action in actions]
    rig.start()

    rig.wait_for(ids[-1], "sent")
    assert kinds_submitted(box) == [f"pin.{action}" for action in actions]
    assert [rig.results(pin) for pin in ids] == [["committed"]] * 5


def test_a_scheduled_pin_can_be_moved_and_cancelled_while_the_station_is_down(rig, box, alice):
    pin = succeed(rig, "pin", "add", post(alice), "--at", "in 1h")["id"]
    box.go_down()

    assert succeed(rig, "edit", pin, "--at", "2090-01-01T09:00:00Z")["due_at"] == "2090-01-01T09:00:00.000Z"
    refuse(rig, 2, "has no text", "edit", pin, "--text", "hello")
    assert "pin add" in rig.cli("list", "--kind", "pin").out
    for _ in range(2):
        assert succeed(rig, "cancel", pin)["reason"] == "cancelled_by_command"
    refuse(rig, 3, "too late to edit", "send-now", pin)


@pytest.mark.parametrize("change", [("cancel",), ("edit", "--at", "in 1h")])
def test_a_change_just_before_the_freeze_holds(rig, box, alice, change):
    ran = rig.cli("pin", "add", post(alice), "--json")
    assert "No worker is running" in said(ran)
    freeze = rig.pause("before", "freeze")
    engine = rig.start()
    freeze.wait()

    succeed(rig, change[0], ran.json["id"], *change[1:])
    freeze.resume()
    engine.stop()

    assert box.submits == []


def test_a_frozen_pin_is_retried_with_the_same_bytes_until_it_is_abandoned(rig, box, alice):
    box.inject(UNAVAILABLE, times=None)
    start(rig)
    ran = rig.cli("pin", "add", post(alice), "--json")
    pin = ran.json["id"]
    assert (ran.status, "still being tried" in said(ran)) == (0, True)
    wait_until(lambda: len(box.submits) > 1)
    rig.stop()

    refuse(rig, 3, "frozen and on its way", "cancel", pin)
    refuse(rig, 3, "frozen and on its way", "edit", pin, "--at", "in 1h")
    succeed(rig, "abandon", pin)

    assert standing(rig, pin) == [("cancelled", "abandoned")]
    assert len({submit.body for submit in box.submits}) == 1


def test_a_pin_of_unknown_fate_is_reported_and_then_found(rig, box, alice, receiver):
    use_webhook(rig, receiver)
    pin = succeed(rig, "pin", "add", post(alice))["id"]
    box.inject(faults.DropReply())
    box.inject(REFUSED)
    blind = box.inject(UNAVAILABLE, "read_event", times=None)
    rig.start()
    rig.wait_for(pin, "unknown")
    assert [kind for kind, _ in heard(rig, receiver)] == ["pin.unknown"]

    blind.clear()

    rig.wait_for(pin, "sent")
    assert rig.sql("SELECT id FROM deliveries WHERE retire_at IS NOT NULL") == []


def test_a_pin_that_is_too_late_expires_with_a_notice(rig, box, alice, receiver):
    use_webhook(rig, receiver)
    pin = succeed(rig, "pin", "add", post(alice))["id"]
    rig.sql("UPDATE holders SET added_at = 0")
    rig.sql("UPDATE deliveries SET limits_from = limits_from - 48 * 3600000")
    box.go_down()
    rig.start()

    rig.wait_for(pin, "expired")
    assert heard(rig, receiver) == [("pin.expired", {"holder": "alice", "id": pin, "reason": "unreachable"})]


def test_no_home_or_target_is_readable_in_the_database_or_the_log(rig, box, alice, capsys):
    target, neighbour = post(alice, "a"), post(alice, "b")
    succeed(rig, "pin", "add", target, "--before", neighbour, "--at", "in 1h")
    frozen = succeed(rig, "pin", "add", neighbour)["id"]
    announce(rig, alice, "in 1h")
    box.inject(UNAVAILABLE, times=None)
    rig.start()
    wait_for_reason(rig, frozen, "temporarily_unavailable")
    rig.stop()

    seen = everything_stored(rig) + "".join(capsys.readouterr()).encode()

    assert frozen.encode() in seen
    private = (target, neighbour, alice.strand_id, alice.realm_id)
    assert [typed_id for typed_id in private if typed_id[-44:].encode() in seen] == []


def test_bad_input_is_named_and_schedules_nothing(rig, alice):
    message, nowhere = post(alice), TARGET[-44:]
    direct = alice.add_strand(alice.add_realm("direct_conversation"))

    for words, *arguments in [
        ("given as TARGET is malformed", "add", "ak:\x1b[31m"),
        ("given as TARGET is malformed", "add", message[:-1]),
        ("no such message", "add", TARGET),
        ("say where with --in", "add", alice.strand_id),
        ("ak:strand:, ak:circle: or ak:realm:", "add", message, "--in", f"ak:space:{nowhere}"),
        ("--in is empty", "add", message, "--in", ""),
        ("shows that home", "add", message, "--in", f"ak:strand:{nowhere}"),
        ("shows that home", "add", message, "--in", f"ak:realm:{nowhere}"),
        ("shows that home", "add", message, "--in", f"ak:circle:{nowhere}", "--realm", alice.realm_id),
        ("direct conversation", "add", message, "--in", direct),
        ("--rank is malformed", "add", message, "--rank", ""),
        ("--expected-rank is malformed", "remove", message, "--expected-rank", "a b"),
        ("--after is malformed", "add", message, "--after", "ak:x"),
        ("give one of", "add", message, "--first", "--rank", "a"),
        ("give one of", "reorder", message),
        ("its own neighbour", "reorder", message, "--before", message),
        ("given as HOME is malformed", "list", message),
        ("shows that home", "list", f"ak:circle:{nowhere}"),
    ]:
        refuse(rig, 2, words, "pin", *arguments)

    assert (rig.deliveries(Kind.PIN), rig.views.audit(None, 9)) == ([], [])


def test_a_relay_lists_pins_but_writes_none(make_rig, sqlite_url, box):
    rig = make_rig(sqlite_url, relay_only="true")
    alice = rig.enrol(box)

    refuse(rig, 2, "SENDLATER_RELAY_ONLY", "pin", "add", post(alice))
    assert pinned(rig, alice.strand_id) == []


def test_a_notice_says_in_words_why_a_pin_failed_and_which():
    data = {"holder": "alice", "id": "pin:reorder:0123456789ab", "reason": "pin_target_not_pinned"}

    title, body = in_words(WakeUp("msg", NoticeType.PIN_FAILED, "", data))

    assert title == "Pins not changed (alice)"
    assert "because what was to be moved is not pinned" in body
    assert body.endswith("ends in 0123456789ab.")
