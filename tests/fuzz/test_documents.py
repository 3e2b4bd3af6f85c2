"""Strict JSON, bundles, stored values and times: a value or a clear error, however they are damaged."""

import json
from zoneinfo import ZoneInfo

import pytest

from dispatch.errors import BadInput
from dispatch.model.bundle import MAX_BUNDLE_BYTES, parse_bundle
from dispatch.model.entries import Entry, open_entry, parse_value
from dispatch.protocol import canonical
from dispatch.protocol.account_data import decrypt_value, encrypt_value
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.grants import refresh_request
from dispatch.protocol.timestamps import format_timestamp
from dispatch.when.durations import parse_duration
from dispatch.when.times import describe, find_zone, parse_when
from tests.fuzz.mutating import TOO_DEEP, crashes, dump, mutants
from tests.support.samples import ACCOUNT, PLAN, SECRET, SIGNER, STRAND

NOW = 1_800_000_000_000
FAR_ZONES = [ZoneInfo("Pacific/Kiritimati"), ZoneInfo("Etc/GMT+12")]
_ABOUT = {"target_ref": STRAND, "updated_hlc": str(PLAN.updated_hlc)}
VALUES = {
    PLAN.key: PLAN.as_json(),
    "ak.reminders.v1:a": {"kind": "reminder", "due_at": format_timestamp(NOW), "note": "Call", **_ABOUT},
    "ak.snooze.v1:a": {"kind": "snooze", "snooze_expires_at": format_timestamp(NOW), **_ABOUT},
}
each_value = pytest.mark.parametrize(("key", "value"), VALUES.items(), ids=["plan", "reminder", "snooze"])


@each_value
def test_a_damaged_value_is_refused_or_can_be_written_back(key, value):
    def attempt(data):
        parsed = parse_value(key, canonical.decode(data))
        assert canonical.decode(canonical.encode(parsed.as_json())) == json.loads(data)

    attempt(dump(value))
    assert crashes(mutants(value, 400), attempt, ProtocolError) == []


def test_a_damaged_envelope_is_refused_or_opens_to_the_same_plan():
    envelope = encrypt_value(PLAN.as_json(), SECRET, ACCOUNT, PLAN.key)

    def attempt(data):
        opened = decrypt_value(canonical.decode(data), [SECRET], ACCOUNT, PLAN.key)
        assert opened == canonical.encode(PLAN.as_json())

    attempt(dump(envelope))
    assert crashes(mutants(envelope, 400), attempt, ProtocolError) == []


def test_any_value_that_opens_can_be_stored_and_shown(strict_rig, box):
    strict_rig.enrol(box)
    holder, revisions = strict_rig.client.holder(None), iter(range(1, 10**6))
    shown = set()
    for key, value in VALUES.items():

        def attempt(data, key=key):
            content = encrypt_value(canonical.decode(data), holder.secrets[0], holder.account, key)
            if (sighting := open_entry(holder, Entry(key, next(revisions), True, content))).value:
                assert strict_rig.store.mirror(holder.id, [sighting])
                for delivery in strict_rig.views.deliveries():
                    shown.add(format_timestamp(delivery.due_at)[:4])
                    assert all(describe(delivery.due_at, NOW, zone) for zone in FAR_ZONES)

        assert crashes(mutants(value, 200), attempt, ProtocolError) == []
    assert {"0001", "9999"} <= shown


def test_a_damaged_bundle_is_refused_or_can_be_stored_and_refreshed(box):
    bundle = box.add_holder("alice").bundle | {"timezone": "Europe/Berlin", "dialect": {"set_event": "bare"}}

    def attempt(data):
        parsed = parse_bundle(data)
        assert parse_bundle(parsed.to_bytes()).to_bytes() == parsed.to_bytes()
        assert (parsed.name + parsed.station_url + parsed.account_id.principal_id).isprintable()
        find_zone(parsed.timezone or "UTC")
        format_timestamp(parsed.grant.expiry)
        refresh_request(parsed.grant.model_dump(), ACCOUNT, parsed.device_id, SIGNER, "thumb", NOW)

    attempt(dump(bundle))
    assert crashes(mutants(bundle, 600), attempt, BadInput) == []


@pytest.mark.parametrize(
    ("parse", "texts"),
    [
        (parse_duration, ["1h30m", "1.5 days"]),
        (find_zone, ["Europe/Berlin"]),
        (lambda text: parse_when(text, NOW, FAR_ZONES[0]), ["in 2h", "fri 9am", "2030-01-01T09:00+02:00"]),
    ],
    ids=["duration", "zone", "time"],
)
def test_nearly_valid_typed_text_is_read_or_refused_in_one_printable_line(parse, texts):
    def attempt(data):
        # As Python reads a command line.
        parse(data.decode(errors="surrogateescape"))

    def write(document):
        return str(document[0] if document else "").encode(errors="surrogatepass")

    for text in texts:
        parse(text)
        assert crashes(mutants([text], 90, write), attempt, BadInput) == []


@pytest.mark.parametrize("data", [*TOO_DEEP, b"[" * 65 + b"]" * 65], ids=["arrays", "objects", "just over"])
def test_deeply_nested_input_is_refused(data, box):
    bundle = box.add_holder("alice").bundle
    bundle["grant"]["extra"] = "HERE"

    with pytest.raises(ProtocolError, match="nested"):
        canonical.decode(data)
    if data in TOO_DEEP:
        with pytest.raises(BadInput, match="not valid"):
            parse_bundle(dump(bundle).replace(b'"HERE"', data))


def test_oversized_input_is_refused_though_it_is_otherwise_valid(box):
    with pytest.raises(BadInput, match="larger than"):
        parse_bundle(dump(box.add_holder("alice").bundle) + b" " * MAX_BUNDLE_BYTES)
    with pytest.raises(ProtocolError, match="larger than"):
        canonical.decode(b"9" * 1_000_000)
    with pytest.raises(BadInput, match="too long"):
        parse_when(f"in {'0' * 1_000_000}1s", NOW, FAR_ZONES[0])
