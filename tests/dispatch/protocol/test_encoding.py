import pytest
from hypothesis import given
from hypothesis import strategies as st

from dispatch.protocol.encoding import b64u, from_b64u
from tests.support.samples import refusal, seeded


@seeded
@given(st.binary())
def test_base64url_reads_back_at_its_own_length_only(data):
    assert from_b64u(b64u(data), "it", len(data)) == data
    refusal(from_b64u, b64u(data), "it", len(data) + 1)


@pytest.mark.parametrize("text", ["AA==", "AB", "A", "+/8", "AA\n", "A A", "éé", b"AA", None])
def test_any_other_spelling_of_base64url_is_refused(text):
    refusal(from_b64u, text, "it")
