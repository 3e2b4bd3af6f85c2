"""`holder pause`, `holder resume` and `strands`."""

from dispatch.model.deliveries import State
from tests.support.commands import refuse, said, succeed
from tests.support.pipeline import ago, submitted, texts


def test_a_paused_holders_plans_wait_until_it_is_resumed(any_rig, box):
    alice, bob = any_rig.enrol(box), any_rig.enrol(box, "bob")
    waiting, other = alice.app.schedule("waiting", ago(9)), bob.app.schedule("other", ago(1))
    any_rig.sync()

    paused = succeed(any_rig, "holder", "pause", "alice")

    assert (paused["state"], paused["reason"]) == ("paused", "paused_by_hand")
    assert succeed(any_rig, "holder", "pause", "alice") == paused
    any_rig.start()
    any_rig.wait_for(other, State.SENT)
    assert submitted(box) == ["other"]
    assert [succeed(any_rig, "holder", "resume", "alice")["state"] for _ in range(2)] == ["active"] * 2
    any_rig.wait_for(waiting, State.SENT)
    assert texts(alice) == ["waiting"]


def test_resuming_a_holder_whom_the_station_refused_warns_that_it_needs_a_bundle(rig, box):
    rig.enrol(box)
    rig.store.pause(rig.views.holders()[0].id, "device_revoked")

    assert succeed(rig, "holder", "pause", "alice")["reason"] == "device_revoked"
    assert "fresh bundle" in said(rig.cli("holder", "resume", "alice"))
    refuse(rig, 2, "no holder named", "holder", "resume", "nobody")


def test_strands_names_every_strand_across_pages_and_says_which_can_be_sent_to(rig, make_box):
    alice = rig.enrol(make_box(page_size=2))
    circle, archived = alice.add_strand(circle=True, title="Circle"), alice.add_strand(title="Old")
    secret = alice.add_strand(encrypted=True, title="Secret")
    alice.archive(archived)

    found = {strand["id"]: strand for strand in succeed(rig, "strands")["items"]}

    assert {key: (strand["sendable"], strand["reason"]) for key, strand in found.items()} == {
        alice.strand_id: (True, None),
        circle: (True, None),
        archived: (False, "strand_not_active"),
        secret: (False, "scope_encrypted"),
    }
    assert (found[alice.strand_id]["title"], found[circle]["title"]) == ("General", "Circle")
    assert found[circle]["circle_id"].startswith("ak:circle:")
    narrowed = succeed(rig, "strands", "--realm", found[secret]["realm_id"])["items"]
    assert [strand["id"] for strand in narrowed] == [secret]


def test_a_strands_title_cannot_steer_the_terminal(rig, make_box):
    rig.enrol(make_box()).add_strand(title="[bold]Loud\x1b[2J")

    listed = rig.cli("strands").out

    assert "[bold]Loud" in listed
    assert "\x1b" not in listed


def test_strands_fails_in_words_for_a_bad_realm_or_an_absent_station(rig, box):
    rig.enrol(box)
    box.go_down()

    refuse(rig, 2, "--realm is malformed", "strands", "--realm", "general")
    refuse(rig, 1, "cannot be reached", "strands")
