import base64
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import pytest
import standardwebhooks
from uuid6 import uuid7

from sandbox import Holder, Sandbox, WebhookReceiver, faults
from tests.support.bare_client import Answer, Json, changed, jcs, private_key, send, sha


class Notifier:
    def __init__(self, box: Sandbox, holder: Holder) -> None:
        self.box, self.holder, self.service = box, holder, box.add_push_service()

    def notify(
        self,
        notification: Json | None = None,
        signed: Json | None = None,
        tampered: Json | None = None,
        age: int = 0,
        lasts: int = 60,
    ) -> Answer:
        """`signed` changes the covered components before signing, and `tampered` the headers after."""
        usual = {
            "devices": [{"device_id": self.holder.app.device_id}],
            "push_target_id": self.holder.push_target_id,
            "wakeup_kind": "reminder",
        }
        body = jcs({"notification": changed(usual, notification)})
        url = self.box.url + "/_arkret/edge/push/notify"
        components = {
            "@method": "POST",
            "@target-uri": url,
            "@authority": f"127.0.0.1:{self.box.port}",
            "content-digest": f"sha-256=:{base64.b64encode(sha(body)).decode()}:",
            "arkret-operation": "ak.edge.push.command.notify.v1",
            "source-service-id": self.service["service_id"],
            "destination-service-id": self.box.service_id,
            "idempotency-key": "opaque",
        }
        covered, created = changed(components, signed), int(time.time()) - age
        names = " ".join(f'"{name}"' for name in covered)
        key_id = self.service["key_id"]
        parameters = f'({names});created={created};expires={created + lasts};keyid="{key_id}";alg="ed25519"'
        base = "\n".join(f'"{name}": {v}' for name, v in {**covered, "@signature-params": parameters}.items())
        signature = base64.b64encode(private_key(self.service["key"]).sign(base.encode())).decode()
        headers = {name: v for name, v in (components | covered).items() if not name.startswith("@")} | {
            "content-type": "application/json",
            "signature-input": f"sig1={parameters}",
            "signature": f"sig1=:{signature}:",
        }
        return send(url, "POST", changed(headers, tampered), body)


@pytest.fixture
def notifier(box: Sandbox, alice: Holder) -> Notifier:
    return Notifier(box, alice)


def test_a_push_is_accepted_once_per_idempotency_key(box: Sandbox, alice: Holder, notifier: Notifier) -> None:
    statuses = [notifier.notify().json["outcomes"][0]["gateway_status"] for _ in range(2)]
    assert statuses == ["accepted", "duplicate"]
    assert notifier.notify({"wakeup_kind": "message"}).problem == (409, "duplicate_conflict")
    assert [(push.holder, push.device_ids) for push in box.pushes] == [("alice", (alice.app.device_id,))]


@pytest.mark.parametrize(
    "mistake",
    [
        {"signed": {"idempotency-key": None}},
        {"signed": {"@authority": "gateway.example"}},
        {"signed": {"content-digest": f"sha-256=:{base64.b64encode(sha(b'')).decode()}:"}},
        {"tampered": {"idempotency-key": "another"}},
        {"tampered": {"signature": None}},
        {"tampered": {"signature-input": None}},
        {"age": 35},
        {"age": 10, "lasts": 5},
        {"lasts": 301},
    ],
)
def test_a_push_with_a_flawed_signature_is_refused(notifier: Notifier, mistake: dict[str, Any]) -> None:
    assert notifier.notify(**mistake).problem == (401, "signature_invalid")


def test_a_push_must_come_from_its_signer_to_this_gateway(box: Sandbox, notifier: Notifier) -> None:
    other = box.add_push_service()
    assert notifier.notify(signed={"source-service-id": other["service_id"]}).status == 403
    assert notifier.notify(signed={"destination-service-id": other["service_id"]}).status == 403
    assert notifier.notify(tampered={"authorization": "DPoP grant"}).status == 401
    notifier.service["key"] = other["key"]
    assert notifier.notify().problem == (401, "signature_invalid")


def test_a_push_that_is_not_blind_is_refused(box: Sandbox, alice: Holder, notifier: Notifier) -> None:
    for leak in ({"body": "hello"}, {"wakeup_kind": "hello"}, {"push_target_id": alice.strand_id}):
        assert notifier.notify(leak).problem == (422, "schema_violation")
    assert notifier.notify(signed={"idempotency-key": "ak.reminders.v1:r"}).problem == (
        422,
        "schema_violation",
    )
    assert box.pushes == []


def test_a_push_can_be_rejected_per_device(box: Sandbox, alice: Holder, notifier: Notifier) -> None:
    box.inject(faults.Rejected("push_gateway_unreachable"), "push", holder=alice)
    changes: list[Json] = [
        {},
        {"push_target_id": "ak:pseudonym:push:" + "A" * 43},
        {"devices": [{"device_id": f"ak:device:{uuid7()}"}]},
    ]
    reasons = [notifier.notify(change).json["outcomes"][0]["reason_code"] for change in changes]
    assert reasons == ["push_gateway_unreachable", "push_target_unknown", "push_token_unknown"]
    assert box.pushes == []


@pytest.fixture
def receiver() -> Iterator[WebhookReceiver]:
    with WebhookReceiver() as running:
        yield running


def deliver(receiver: WebhookReceiver, body: bytes = b'{"a":1}') -> Answer:
    now = datetime.now(UTC)
    headers = {
        "Webhook-Id": "msg_1",
        "Webhook-Timestamp": str(int(now.timestamp())),
        "Webhook-Signature": standardwebhooks.Webhook(receiver.secret).sign("msg_1", now, '{"a":1}'),
    }
    return send(receiver.url, "POST", headers, body)


def test_the_receiver_verifies_each_webhook(receiver: WebhookReceiver) -> None:
    answers = [deliver(receiver), deliver(receiver, b'{"a":2}'), send(receiver.url, "POST", {}, b"\xff")]
    assert [answer.status for answer in answers] == [204, 401, 401]
    assert [(hook.verified, hook.json) for hook in receiver.received] == [
        (True, {"a": 1}),
        (False, {"a": 2}),
        (False, None),
    ]
    assert receiver.received[0].headers["webhook-id"] == "msg_1"


def test_the_receiver_records_webhooks_that_it_fails_on_purpose(receiver: WebhookReceiver) -> None:
    receiver.fail_next(503, times=2, headers={"Retry-After": "3"})
    answers = [deliver(receiver) for _ in range(3)]
    assert [(a.status, a.headers["Retry-After"]) for a in answers] == [(503, "3"), (503, "3"), (204, None)]
    assert [hook.verified for hook in receiver.received] == [True] * 3
