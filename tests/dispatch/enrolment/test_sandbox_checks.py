"""The sandbox's side refuses a request that is wrong in any one member, so that passing it means something."""

import copy

import pytest

from dispatch.enrolment.requests import Caller
from sandbox import Refusal
from tests.support.laptop import fetch, put

SIGNATURE = "A" * 86


@pytest.mark.parametrize(
    ("url_end", "path", "value", "reason"),
    [
        ("handoffs", "proof.signature", SIGNATURE, "proof_invalid"),
        ("handoffs", "request_id", "ak:request:01964137-0000-7000-8000-000000000001", "proof_invalid"),
        ("pairing/requests", "display_name", "another", "proof_invalid"),
        ("pairing/requests", "client_nonce", "short", "schema_violation"),
        ("finalizations", "target_proof.device_signature", SIGNATURE, "proof_invalid"),
        ("finalizations", "pairing_code", "00000000", "not_found"),
        ("session-grants", "accepted_device_possession_proof.signature", SIGNATURE, "proof_invalid"),
        ("session-grants", "audience_id", "ak:did_core:web:other.example", "audience_mismatch"),
        ("unlock-challenge", "request_id", "ak:request:" + "a" * 22, "schema_violation"),
        ("unlock", "proof.challenge", "another", "recovery_evidence_unbound"),
        ("unlock", "proof.auth_data.signature", SIGNATURE, "signature_invalid"),
    ],
)
def test_a_request_with_one_wrong_member_is_refused(box, laptop, monkeypatch, url_end, path, value, reason):
    call = Caller.call

    def altered(caller, operation, url, body=None, *rest, **named):
        if url.endswith(url_end) and "signature_proof" not in body.get("proof", ()):
            put(path, value)(body := copy.deepcopy(body))
        return call(caller, operation, url, body, *rest, **named)

    monkeypatch.setattr(Caller, "call", altered)

    assert f"failed ({reason})" in laptop.fails(1, box.url)


def test_a_code_is_redeemed_only_with_its_own_verifier(box, laptop):
    def with_another_challenge(address):
        before, _, after = address.partition("code_challenge=")
        fetch(fetch(f"{before}code_challenge={'A' * 43}{after[43:]}", laptop.login_form)[1])

    laptop.log_in = with_another_challenge

    assert "failed (proof_invalid)" in laptop.fails(1, box.url)


def test_the_login_page_wants_its_own_client_and_a_loopback_redirect(box, laptop):
    laptop.enrol(box.url)
    [address] = laptop.logins

    assert fetch(address)[0] == 200
    assert fetch(address, {"account": "nobody"})[0] == 404
    assert fetch(address.replace("client_id=sendlater", "client_id=other"))[0] == 400
    assert fetch(address.replace("/auth/callback", "/elsewhere"))[0] == 400


def test_only_the_account_that_logged_in_can_approve_and_only_once(box, alice, laptop):
    def approve(code):
        assert fetch(box.add_newcomer("bob").app_url, {"action": "approve", "code": code})[0] == 404
        assert fetch(alice.app_url, {"action": "approve", "code": code.lower()})[0] == 200

    laptop.approve = approve

    laptop.enrol(box.url)
    with pytest.raises(Refusal):
        alice.approve(laptop.codes[0])
