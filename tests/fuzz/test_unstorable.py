"""Values of the right type that the database or a later step cannot take are refused by the parser."""

import json

import pytest

from dispatch.errors import BadInput
from dispatch.model.bundle import parse_bundle
from dispatch.model.stations import parse_description
from dispatch.protocol.errors import ProtocolError
from tests.fuzz.mutating import dump
from tests.fuzz.recording import DESCRIBE, record


@pytest.mark.parametrize("text", ["a\x00", "a\ud800"], ids=["nul", "surrogate"])
def test_a_description_with_unstorable_text_is_refused(calls, text):
    description = json.loads(calls.tape.replies[DESCRIBE].body)

    with pytest.raises(ProtocolError):
        parse_description(description | {"trust_domain": text}, calls.box.url)


@pytest.mark.parametrize(("requests", "seconds"), [(10**400, 60), (1, 2**63)], ids=["requests", "window"])
def test_an_absurd_rate_limit_does_not_break_pacing(calls, run, requests, seconds):
    valid, attempt = record(calls, run, "pace", DESCRIBE)

    attempt(
        dump(
            valid
            | {"rate_limit_policy": {"entries": [{"max_requests": requests, "window_seconds": seconds}]}}
        )
    )


@pytest.mark.parametrize(
    "member", [{"session_grant_id": "e\u0301"}, {"issuer_id": 1.5}], ids=["id", "issuer"]
)
def test_a_grant_that_could_never_be_refreshed_is_refused(box, member):
    bundle = box.add_holder("alice").bundle

    with pytest.raises(BadInput):
        parse_bundle(dump(bundle | {"grant": bundle["grant"] | member}))
