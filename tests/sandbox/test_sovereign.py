import base64
import time

import pytest

from tests.support.bare_client import EVENTS, SUBMIT, b64, changed, jcs, sha

REFUSED = (401, "unauthenticated")
LIST = "ak.self.keys.backups.read.list.v1"


def signed(
    client, method, target, operation, body=None, cover=None, age=0, lifetime=60, key=None, keyid=None
):
    usual = {
        "@method": method,
        "@target-uri": client.url + target,
        "@authority": client.url.removeprefix("http://"),
        "arkret-operation": operation,
        "content-digest": body and f"sha-256=:{base64.b64encode(sha(body)).decode()}:",
    }
    covered, created = changed(usual, cover), int(time.time()) - age
    names = " ".join(f'"{name}"' for name in covered)
    keyid = keyid or b64(sha(jcs(client.jwk)))
    parameters = f'({names});created={created};expires={created + lifetime};keyid="{keyid}";alg="ed25519"'
    base = "\n".join(
        f'"{name}": {value}' for name, value in (covered | {"@signature-params": parameters}).items()
    )
    signature = base64.b64encode((key or client.dpop_key).sign(base.encode())).decode()
    return {
        "Signature-Input": f"sig1={parameters}",
        "Signature": f"sig1=:{signature}:",
        "Content-Digest": usual["content-digest"],
    }


@pytest.mark.parametrize("options", [{"sovereign": True}])
def test_a_sovereign_station_takes_only_requests_signed_with_their_query(client):
    path = "/_arkret/self/keys/backups"

    def listed(signed_target):
        return client.call("GET", path, LIST, headers=signed(client, "GET", signed_target, LIST), limit="1")

    assert client.describe().status == 200
    assert client.submit().problem == client.entries().problem == listed(path).problem == REFUSED
    assert listed(f"{path}?limit=1").status == 200


@pytest.mark.parametrize("options", [{"sovereign": True}, {"sovereign": False}])
def test_a_signature_that_is_present_is_verified_in_any_mode(client):
    body = jcs({"event": client.message()})

    def submit(headers=None, signed_body=body, **flaw):
        signature = signed(client, "POST", EVENTS, SUBMIT, signed_body, **flaw)
        return client.call("POST", EVENTS, SUBMIT, body, signature | (headers or {}))

    for flaw in (
        {"key": client.device_key},
        {"keyid": "another"},
        {"age": 40},
        {"lifetime": 301},
        {"cover": {"arkret-operation": None}},
        {"cover": {"content-digest": None}},
        {"signed_body": b"{}"},
        {"headers": {"Idempotency-Key": "uncovered"}},
    ):
        assert submit(**flaw).problem == REFUSED, flaw
    assert submit().json["status"] == "committed"
