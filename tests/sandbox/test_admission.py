import time

import pytest

CONFLICT = (409, "conflict")
TEXT = {"kind": "ak.content.text", "body": "hello"}


def submit_to(client, strand_id, **payload):
    scope = client.read_event(strand_id.replace("ak:strand:", "ak:event:")).json["commit"]["stream_ref"]
    payload = {"strand_id": strand_id, **payload}
    return client.submit(client.message(payload=payload, realm_id=scope["realm_id"], scope_ref=scope))


@pytest.mark.parametrize("circle", [False, True])
def test_a_realm_takes_no_plaintext_until_it_names_its_station(alice, client, circle):
    realm_id = alice.add_realm(plaintext=False)
    strand_id = alice.add_strand(realm_id, circle=circle)
    refused = submit_to(client, strand_id)
    assert refused.problem == CONFLICT
    assert "reason_code" not in refused.json

    alice.set_plaintext(realm_id, expires_at=time.time() + 60, data_classes=["other", "message_content"])
    assert submit_to(client, strand_id).json["status"] == "committed"


@pytest.mark.parametrize(
    "setting",
    [
        {"service_ids": []},
        {"service_ids": ["ak:did_core:web:other.example"]},
        {"expires_at": 1_700_000_000},
        {"data_classes": ["attachment_plaintext"]},
        {"visibility": "derived_plaintext"},
    ],
)
def test_a_setting_that_does_not_match_takes_no_plaintext(alice, client, setting):
    alice.set_plaintext(**setting)
    assert client.submit().problem == CONFLICT


def test_a_foreign_realm_must_name_the_station_that_signs_its_snapshot(box, alice, client):
    realm_id = alice.add_realm(foreign=True)
    strand_id = alice.add_strand(realm_id)
    method = client.snapshot(realm_id).json["signature"]["verification_method"]
    assert f"ak:did_core:webvh:{method.split(':')[2]}" == box.other_station_id != box.service_id
    assert submit_to(client, strand_id).json["commit"]["signature"]["verification_method"] == method

    alice.set_plaintext(realm_id, [box.service_id])
    assert submit_to(client, strand_id, blob_refs=[]).problem == CONFLICT


def test_a_strand_needs_an_enabled_discussion_track(alice, client):
    strand_id = alice.add_strand(discussion=False)
    assert submit_to(client, strand_id).problem == CONFLICT
    alice.set_discussion(strand_id, False)
    assert submit_to(client, strand_id).problem == CONFLICT
    alice.set_discussion(strand_id, True)
    assert submit_to(client, strand_id).json["status"] == "committed"


def test_an_archived_circle_takes_no_message(alice, client):
    strand_id = alice.add_strand(circle=True)
    alice.set_circle_active(strand_id, False)
    assert submit_to(client, strand_id).problem == (409, "failed_precondition")
    alice.set_circle_active(strand_id, True)
    assert submit_to(client, strand_id).json["status"] == "committed"


@pytest.mark.parametrize(
    "payload",
    [
        {"metadata": {}},
        {"agent_context": {}},
        {"content": TEXT | {"formatted_body": "<p>hello</p>"}},
        {"content": TEXT | {"format": "prosemirror_json"}},
        {"content": TEXT | {"audience_mentions": []}},
        {"content": TEXT | {"kind": "ak.content.file"}},
        {"content": TEXT | {"mentions": [{"kind": "mention", "subject_account_id": {"principal_id": "x"}}]}},
    ],
)
def test_a_payload_that_only_the_schema_allows_is_refused(client, payload):
    assert client.submit(client.message(payload=payload)).problem == CONFLICT


def test_markdown_mentions_of_members_blobs_and_polls_are_taken(alice, client):
    mention = {"kind": "mention", "subject_account_id": client.bundle["account_id"]}
    for content in (TEXT | {"format": "markdown", "mentions": [mention]}, TEXT | {"kind": "ak.content.poll"}):
        assert submit_to(client, alice.strand_id, content=content, blob_refs=[]).json["status"] == "committed"


def test_a_reply_needs_a_readable_target_in_its_own_scope(alice, client):
    alice.redact(redacted := alice.post("withdrawn"))
    elsewhere = alice.post("private", alice.add_strand(circle=True))
    unknown = alice.strand_id.replace("ak:strand:", "ak:message:")
    for target in (redacted, elsewhere, unknown, alice.post("before joining", visible=False)):
        assert submit_to(client, alice.strand_id, reply_to_id=target).problem == CONFLICT

    nearby = alice.post("in another Strand of this scope", alice.add_strand())
    assert submit_to(client, alice.strand_id, reply_to_id=nearby).json["status"] == "committed"
