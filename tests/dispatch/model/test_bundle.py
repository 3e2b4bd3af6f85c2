import json
import traceback

import pytest

from dispatch.errors import BadInput
from dispatch.model.bundle import MAX_BUNDLE_BYTES, parse_bundle
from tests.support.values import bundle, new_key

BUNDLE = bundle(earlier_account_secrets=[new_key()])
DOCUMENT = json.loads(BUNDLE.to_bytes())
KEY, GRANT = BUNDLE.device_key, DOCUMENT["grant"]
SECRETS = [
    KEY,
    BUNDLE.dpop_key,
    BUNDLE.account_secret,
    *BUNDLE.earlier_account_secrets,
    GRANT["session_grant"],
]


def spelled(**members):
    return json.dumps(DOCUMENT | members).encode()


def assert_shows_no_secret(text):
    assert [secret for secret in SECRETS if secret[:12] in text or secret[-12:] in text] == []


def refusal(data):
    with pytest.raises(BadInput) as raised:
        parse_bundle(data)
    assert_shows_no_secret("".join(traceback.format_exception(raised.value)))
    assert str(raised.value).isprintable()
    return str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_bundle_is_read_however_an_editor_saved_it(encoding):
    text = json.dumps(DOCUMENT, indent=2).replace("\n", "\r\n")

    assert parse_bundle(text.encode(encoding)) == BUNDLE


def test_the_grant_keeps_unknown_members_through_storage():
    parsed = parse_bundle(spelled(grant=GRANT | {"issuer_id": "gate"}))

    assert json.loads(parsed.to_bytes())["grant"]["issuer_id"] == "gate"
    assert parsed.grant.expiry == 4_102_444_800_000


def test_a_station_has_one_spelling():
    assert (
        parse_bundle(spelled(station_url="HTTPS://North.invalid:443/")).station_url == "https://north.invalid"
    )


def test_printing_a_bundle_shows_no_secret():
    assert_shows_no_secret(f"{BUNDLE} {BUNDLE!r} {BUNDLE.grant!r}")


FAULTS = {
    "short key": ({"device_key": KEY[:-3]}, "'device_key'"),
    "padded key": ({"account_secret": KEY + "="}, "'account_secret'"),
    "key in a list": ({"dpop_key": [KEY]}, "'dpop_key'"),
    "bad earlier secret": ({"earlier_account_secrets": [KEY + "!"]}, "'earlier_account_secrets.0'"),
    "one key for both": ({"dpop_key": KEY}, "must be different keys"),
    "key as schema": ({"schema": KEY}, "'schema'"),
    "key as device": ({"device_id": KEY}, "'device_id'"),
    "key as did": ({"did": KEY}, "a DID reads"),
    "key as dialect": ({"dialect": {"set_event": KEY}}, "'dialect.set_event'"),
    "key as grant": ({"grant": KEY}, "'grant'"),
    "misspelt member": ({"devise_key": KEY}, "'devise_key' is not a member"),
    "escape in a member": ({"\x1b[2J": 1}, "is not a member"),
    "name with a line break": ({"name": "alice\n"}, "'name'"),
    "name like an option": ({"name": "-alice"}, "'name'"),
    "password in the address": ({"station_url": f"https://alice:{KEY}@north.invalid"}, "has no user"),
    "another scheme": ({"station_url": "ftp://north.invalid"}, "'station_url'"),
    "another did": ({"did": "did:webvh:zbob:people.invalid"}, "its did is not"),
    "another audience": ({"grant": GRANT | {"audience_id": "ak:did_core:webvh:zsouth"}}, "another Station"),
    "line break in the grant": ({"grant": GRANT | {"session_grant": KEY + "\n"}}, "'grant.session_grant'"),
    "expiry with no zone": ({"grant": GRANT | {"expires_at": "2100-01-01T00:00:00"}}, "'grant.expires_at'"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_without_quoting_a_key(fault):
    members, words = FAULTS[fault]

    assert words in refusal(spelled(**members))


@pytest.mark.parametrize("name", ["schema", "station_url", "device_key", "account_secret", "grant"])
def test_a_missing_member_is_named(name):
    rest = {member: value for member, value in DOCUMENT.items() if member != name}

    assert f"'{name}' is missing" in refusal(json.dumps(rest).encode())


def test_what_is_no_bundle_at_all_is_refused_without_being_quoted():
    for data in (b"", KEY.encode(), json.dumps([KEY]).encode(), spelled()[:-2], b"[" * 10_000):
        assert "is not valid" in refusal(data)
    assert "not Unicode text" in refusal(spelled() + b"\xff")
    assert "larger than 64 KiB" in refusal(spelled().ljust(MAX_BUNDLE_BYTES + 1))


def test_a_new_bundle_keeps_every_earlier_secret_once():
    rotated = bundle(earlier_account_secrets=[BUNDLE.account_secret]).keeping_secrets_of(BUNDLE)

    assert rotated.earlier_account_secrets == (BUNDLE.account_secret, *BUNDLE.earlier_account_secrets)
    assert BUNDLE.keeping_secrets_of(BUNDLE) == BUNDLE
