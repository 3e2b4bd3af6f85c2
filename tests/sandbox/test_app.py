import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.secret import Aead

from sandbox import Holder, Refusal
from sandbox.wire import sealing
from tests.support.bare_client import Client, digest, jcs

AT = 1767225600.123


def unb64(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def test_a_plan_opens_with_the_bundles_secret(alice: Holder, client: Client) -> None:
    plan_id = alice.app.schedule("hello", AT)
    key = f"ak.scheduled_send.v1:{plan_id}"
    content = client.entry("GET", key).json["content"]
    info = jcs({"schema": content["schema"], "actor_id": client.actor_id, "account_data_key": key})
    secret = unb64(alice.bundle["account_secret"])
    value_key = HKDF(SHA256(), 32, b"arkret-account-data-value-hkdf-v1", info).derive(secret)

    plain = Aead(value_key).decrypt(
        unb64(content["ciphertext"]), jcs(content["aad"]), unb64(content["nonce"])
    )
    plan = json.loads(plain)
    assert content["key_ref"] == digest(value_key)
    assert (plan["scheduled_send_id"], plan["send_at"]) == (plan_id, "2026-01-01T00:00:00.123Z")
    assert plan["message_payload"] == client.unsigned("hello")["payload"]


def test_a_snooze_key_hides_its_target_under_the_productivity_namespace(alice: Holder) -> None:
    info = b"arkret-personal-productivity-account-data-key-v1"
    namespace = HKDF(SHA256(), 32, None, info).derive(unb64(alice.bundle["account_secret"]))
    assert alice.app.snooze(alice.strand_id, AT) == "ak.snooze.v1:" + sealing.segment(
        namespace, alice.strand_id
    )


def test_a_reminder_is_rewritten_under_its_key(alice: Holder) -> None:
    key = alice.app.remind(alice.strand_id, AT)
    assert alice.app.remind(alice.strand_id, AT, note="call", key=key) == key
    assert (alice.app.read(key) or {})["note"] == "call"
    assert alice.entries == {key: 2}


def test_an_edit_outranks_a_plan_stamped_by_a_faster_clock(alice: Holder) -> None:
    plan_id = alice.app.schedule("old", AT)
    ahead = "f00000000000-ffff-ffffffff"
    alice.app.write(plan_id, (alice.app.read(plan_id) or {}) | {"updated_hlc": ahead})
    alice.app.edit(plan_id, text="new", at=AT + 1)

    plan = alice.app.read(plan_id) or {}
    assert (plan["message_payload"]["content"]["body"], plan["send_at"]) == (
        "new",
        "2026-01-01T00:00:01.123Z",
    )
    assert plan["updated_hlc"] > ahead


def test_an_unreadable_entry_is_stored_but_does_not_decrypt(alice: Holder) -> None:
    plan_id = alice.app.schedule("hello", AT)
    alice.app.write_unreadable(plan_id)
    with pytest.raises(ValueError, match="does not decrypt"):
        alice.app.read(plan_id)


def test_the_app_and_a_worker_derive_one_id_for_one_plan(alice: Holder, client: Client) -> None:
    plan_id = alice.app.schedule("hello", AT)
    event = client.message("hello", created_at="2026-01-01T00:00:00.123Z")

    assert alice.app.send_now(plan_id) == event["event_id"]
    assert client.submit(event).problem == (409, "duplicate_conflict")
    assert [message.device_id for message in alice.messages] == [alice.app.device_id]
    assert alice.app.read(plan_id) is None


def test_the_app_retires_a_plan_that_a_worker_sent_first(alice: Holder, client: Client) -> None:
    plan_id = alice.app.schedule("hello", AT)
    client.submit(client.message("hello", created_at="2026-01-01T00:00:00.123Z"))
    alice.app.send_now(plan_id)
    assert (len(alice.messages), alice.entries) == (1, {})


def test_the_app_keeps_a_plan_that_the_station_refuses(alice: Holder) -> None:
    plan_id = alice.app.schedule("hello", AT)
    alice.archive(alice.strand_id)
    with pytest.raises(Refusal, match="failed_precondition"):
        alice.app.send_now(plan_id)
    assert alice.app.read(plan_id)


def test_after_rotation_only_a_new_bundle_opens_new_plans(alice: Holder, client: Client) -> None:
    earlier_plan = alice.app.schedule("before", AT)
    alice.rotate_secret()
    key = f"ak.scheduled_send.v1:{alice.app.schedule('after', AT)}"
    content = client.entry("GET", key).json["content"]
    old, new = alice.bundle, alice.new_bundle()

    assert new["earlier_account_secrets"] == [old["account_secret"]]
    assert sealing.unseal([unb64(new["account_secret"])], client.actor_id, key, content)
    with pytest.raises(ValueError, match="does not decrypt"):
        sealing.unseal([unb64(old["account_secret"])], client.actor_id, key, content)
    assert alice.app.read(earlier_plan)


def test_edits_from_many_threads_all_land(alice: Holder, background: ThreadPoolExecutor) -> None:
    plan_id = alice.app.schedule("first", AT)
    list(background.map(lambda n: alice.app.edit(plan_id, text=str(n)), range(100)))
    assert list(alice.entries.values()) == [101]
