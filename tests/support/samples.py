"""Values and strategies that the protocol tests share."""

import hashlib
import unicodedata

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.events import Signer
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.ids import AccountId, token_id
from dispatch.protocol.messages import text_payload
from dispatch.protocol.plans import Plan
from dispatch.protocol.signing import SigningKey

seeded = settings(
    derandomize=True, deadline=None, max_examples=60, suppress_health_check=[HealthCheck.too_slow]
)


def some_id(kind, label=""):
    return token_id(kind, hashlib.sha256(f"{kind}{label}".encode()).digest())


def refusal(function, *arguments):
    with pytest.raises(ProtocolError) as raised:
        function(*arguments)
    return raised.value


def without(value, *names):
    return {name: member for name, member in value.items() if name not in names}


ACCOUNT = AccountId("ak:did_core:web:alice.example", "ak:did_core:web:station.example")
SECRET = bytes([7]) * 32
SIGNER = Signer("did:web:alice.example#ak:device:019a0000-0000-7000-8000-000000000001", SigningKey(bytes(32)))
REALM, CIRCLE, STRAND = some_id("realm"), some_id("circle"), some_id("strand")
PLAN = Plan(
    "ak:scheduled_send:019a0000-0000-7000-8000-000000000002",
    1_800_000_000_000,
    text_payload(STRAND, "hello"),
    Hlc(1_790_000_000_000, 0, "0a0b0c0d"),
)

# From 0001-01-01 to 9999-12-31.
instants = st.integers(-62_135_596_800_000, 253_402_300_799_999)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\ufeff"), max_size=12).map(
    lambda text: unicodedata.normalize("NFC", text)
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
json_objects = st.dictionaries(texts, json_values, max_size=3)
hlcs = st.builds(
    Hlc,
    st.integers(0, 2) | st.integers(0, 2**48 - 1),
    st.integers(0, 2) | st.integers(0, 0xFFFF),
    st.binary(min_size=4, max_size=4).map(bytes.hex),
)


def damaged(value):
    """Every copy of `value` in which one member, at any depth, is missing or of another shape."""
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for at, member in members:
        shorter = value.copy()
        del shorter[at]
        yield shorter
        for other in (None, 7, "x", [], [7], {}, *damaged(member)):
            if other != member:
                changed = value.copy()
                changed[at] = other
                yield changed
