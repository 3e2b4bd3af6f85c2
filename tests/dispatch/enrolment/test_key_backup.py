"""Finding the account secret in a series, and opening Arkret's published envelopes."""

import json

import pytest

from dispatch.enrolment.envelopes import open_envelope
from tests.support.laptop import Laptop, newcomer
from tests.support.vectors import load_encryption_vector


@pytest.mark.parametrize("dialect", ["A", "B"])
def test_content_roots_after_the_secret_cost_no_unlocks(make_box, tmp_path, dialect):
    box = make_box(dialect=dialect)
    laptop = Laptop(tmp_path / "laptop", newcomer(box))
    laptop.holder.back_up_content_roots(60)

    bundle = laptop.enrol(box.url)

    assert json.loads(bundle.read_text())["account_secret"] == laptop.holder.new_bundle()["account_secret"]
    assert [request.operation for request in box.requests].count("unlock") == 2


def test_the_published_recovery_key_envelope_opens():
    vector = load_encryption_vector("key-backup-recovery-key")
    assert json.loads(open_envelope(vector["envelope"], vector["mnemonic"])) == vector["plaintext"]


@pytest.mark.parametrize("name", ["argon2id", "pbkdf2"])
def test_the_published_passphrase_envelopes_open(name):
    vector = load_encryption_vector("key-backup-passphrase")
    [case] = [case for case in vector["algorithms"] if case["kdf"]["name"] == name]
    binding, expected = vector["binding"], case["expected"]
    envelope = binding | {
        "domain_separation": {"subdomain": binding["subdomain"]},
        "contents": [{"item_kind": kind} for kind in binding["item_kinds"]],
        "encryption": {
            "recipient_method": binding["recipient_method"],
            "kdf": case["kdf"],
            "aead": {"nonce": expected["nonce_b64u"], "nonce_salt": vector["nonce_salt_b64u"]},
            "key_commitment": expected["key_commitment"],
        },
        "ciphertext": expected["ciphertext_b64u"],
        "ciphertext_digest": expected["ciphertext_digest"],
    }

    # The vector states its plaintext in the later spelling, but its ciphertext holds the earlier one.
    stated = vector["plaintext_canonical_json"].replace("secret_base64url", "secret_b64u")
    assert open_envelope(envelope, vector["passphrase_utf8"]).decode() == stated
