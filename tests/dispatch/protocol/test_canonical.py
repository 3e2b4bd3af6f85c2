import json
from contextlib import suppress

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from dispatch.protocol import canonical
from dispatch.protocol.errors import ProtocolError
from tests.support.samples import json_values, refusal, seeded

FRAGMENTS = [b"{", b"}", b"[", b"]", b":", b",", b'"', b'"a"', b"\\ud800", b"-", b"0", b"9e9", b"\xff", b" "]


@seeded
@given(json_values)
def test_encoding_is_rfc_8785_and_reads_back(value):
    data = canonical.encode(value)

    assert data == rfc8785.dumps(value)
    assert canonical.decode_canonical(data) == value


@seeded
@given(json_values)
def test_other_spellings_are_read_but_are_not_canonical(value):
    spaced = json.dumps([value], indent=1).encode()

    assert canonical.decode(spaced) == [value]
    refusal(canonical.decode_canonical, spaced)


@seeded
@given(st.binary() | st.lists(st.sampled_from(FRAGMENTS)).map(b"".join), json_values, st.integers(0, 20))
def test_any_bytes_are_refused_or_give_a_value_that_encodes(noise, value, at):
    valid = canonical.encode(value)
    for data in (noise, valid[:at], valid[:at] + noise + valid[at:]):
        decoded = None
        with suppress(ProtocolError):
            decoded = canonical.decode(data)
        assert json.loads(canonical.encode(decoded)) == decoded


def test_only_quotes_backslashes_and_c0_controls_are_escaped():
    assert canonical.encode('"\\\b\t\n\f\r\x1f/\x7fé') == rb'"\"\\\b\t\n\f\r\u001f/' + '\x7fé"'.encode()


@pytest.mark.parametrize("sign", [1, -1])
def test_integers_stop_at_the_safe_range(sign):
    largest = sign * (2**53 - 1)

    assert canonical.decode(canonical.encode(largest)) == largest
    refusal(canonical.encode, largest + sign)
    refusal(canonical.decode, str(largest + sign).encode())


@pytest.mark.parametrize(
    "value",
    [1.0, b"x", (1,), {1: 1}, "e\u0301", {"e\u0301": 1}, "a\ufeff", "\ud800", {"\ud800": 1}],
    ids=ascii,
)
def test_a_value_outside_the_profile_is_refused_rather_than_rewritten(value):
    refusal(canonical.encode, {"nested": [value]})


def test_input_beyond_the_interpreters_own_limits_is_refused():
    assert refusal(canonical.decode, b"[" * 200_000).code == "structure_depth_exceeded"
    assert "larger than" in str(refusal(canonical.decode, b"9" * 10_000))


def test_a_closed_object_has_its_required_members_and_no_strangers():
    schema = "it", frozenset({"a"}), frozenset({"b"})

    assert canonical.closed_object({"a": 1, "b": 2}, *schema) == {"a": 1, "b": 2}
    assert "lacks a" in str(refusal(canonical.closed_object, {"b": 2}, *schema))
    refusal(canonical.closed_object, {"a": 1, "c": 3}, *schema)
    refusal(canonical.closed_object, ["a"], *schema)
