import pytest

from tests.support.bare_client import b64, digest, jcs, rows, sha


def test_a_snapshot_holds_the_readable_messages_under_its_id_and_signature(alice, client):
    client.submit(client.message("sent"))
    withdrawn = alice.post("withdrawn")
    client.snapshot(alice.realm_id)
    alice.redact(withdrawn)
    alice.post("before joining", visible=False)
    alice.post("héllo")

    bodies = [row["content"]["body"] for row in rows(client, alice.realm_id, "message_revision")]
    assert bodies == ["sent", "héllo"]
    snapshot = client.snapshot(alice.realm_id).json
    assert snapshot.pop("signature")["signed_digest"] == digest(jcs(snapshot))
    assert snapshot.pop("snapshot_id") == "ak:realm_snapshot:" + b64(b"\x01" + sha(jcs(snapshot)))


def test_a_snapshot_outgrows_its_limit(box, alice, client):
    for _ in range(31):
        alice.post("x" * 262_144)
    assert client.snapshot(alice.realm_id).status == 200
    alice.post("x" * 262_144)
    assert client.snapshot(alice.realm_id).problem == (413, "payload_too_large")
    box.set_snapshot_bytes(9 << 20)
    assert client.snapshot(alice.realm_id).status == 200


def test_one_realms_snapshot_can_be_unavailable_once_or_lastingly(alice, client):
    for times, statuses in ((1, [503, 200]), (None, [503, 503]), (0, [200, 200])):
        alice.fail_snapshots(times=times)
        assert client.snapshot(alice.add_realm()).status == 200
        assert [client.snapshot(alice.realm_id).status for _ in range(2)] == statuses
    alice.fail_snapshots()
    assert client.snapshot(alice.realm_id).problem == (503, "realm_state_snapshot_unavailable")


def test_the_snapshot_has_a_row_only_for_a_plaintext_setting_that_was_made(box, alice, client):
    [setting] = rows(client, alice.realm_id, "realm_plaintext_visible_services")
    assert [service["service_id"] for service in setting["services"]] == [box.service_id]
    assert rows(client, alice.add_realm(plaintext=False), "realm_plaintext_visible_services") == []


@pytest.mark.parametrize(
    ("change", "kind", "scope", "row"),
    [
        (lambda h, s: h.encrypt(s), "ak.mls.genesis", "circle", "mls_group"),
        (lambda h, s: h.archive(s), "ak.strand.archive", "circle", "strand"),
        (lambda h, s: h.set_discussion(s, False), "ak.strand.tracks.update", "circle", "strand"),
        (lambda h, s: h.set_circle_active(s, False), "ak.circle.archive", "realm", "circle"),
        (lambda h, s: h.post("hello", s), "ak.message.create", "circle", "message_revision"),
        (
            lambda h, s: h.set_plaintext(service_ids=[]),
            "ak.realm.plaintext_visible_services",
            "realm",
            "realm_plaintext_visible_services",
        ),
    ],
)
def test_each_change_to_a_snapshot_is_an_event_that_moves_its_streams_head(
    alice, client, change, kind, scope, row
):
    strand_id = alice.add_strand(circle=True)
    before = client.snapshot(alice.realm_id).json
    change(alice, strand_id)

    heads = zip(before["visible_stream_heads"], client.streams(alice.realm_id).json["streams"], strict=True)
    [(old, new)] = [(old, new) for old, new in heads if old["commit_id"] != new["head_commit_ref"]]
    assert (new["stream_ref"]["kind"], new["next_position"]) == (scope, old["stream_position"] + 2)
    body = {"realm_id": alice.realm_id, "stream_ref": new["stream_ref"], "limit": 9}
    body["after_position"] = old["stream_position"]
    scan = client.call("POST", "/_arkret/self/streams/scan", "ak.self.committed_event.read.scan.v1", body)
    assert [view["event"]["kind"] for view in scan.json["committed_events"]] == [kind]
    after = client.snapshot(alice.realm_id).json["current_state_entries"]
    [changed] = [entry for entry in after if entry not in before["current_state_entries"]]
    assert (changed["selector"]["kind"], changed["revision"]["commit_id"]) == (row, new["head_commit_ref"])
    assert changed["value"] not in [entry["value"] for entry in before["current_state_entries"]]


def test_streams_are_listed_in_pages_and_to_members_only(box, alice, client):
    alice.add_strand(circle=True)
    first = client.streams(alice.realm_id, limit=1).json
    last = client.streams(alice.realm_id, cursor=first["next_cursor"]).json

    assert [row["stream_ref"]["kind"] for row in first["streams"] + last["streams"]] == ["realm", "circle"]
    assert (first["has_more"], last["has_more"]) == (True, False)
    assert client.streams(alice.realm_id, limit=501).problem == (400, "param_invalid")
    assert client.streams(box.add_holder("bob").realm_id).problem == (404, "not_found")
