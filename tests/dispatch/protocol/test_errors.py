"""Errors and reprs end up in logs, so private text must stay out of both."""

import traceback
from dataclasses import replace

import pytest

from dispatch.protocol import canonical
from dispatch.protocol.account_data import decrypt_value, encrypt_value
from dispatch.protocol.commits import check_commit
from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.events import Scope, load_signed_event, sign_event
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.ids import check_did_core, check_token_id, check_uuid_id, did_core_of
from dispatch.protocol.messages import check_payload, text_payload
from dispatch.protocol.plans import Plan, merge_plans
from dispatch.protocol.snapshots import Snapshot
from dispatch.protocol.timestamps import parse_timestamp
from tests.support.samples import ACCOUNT, PLAN, REALM, SECRET, SIGNER, STRAND, refusal, some_id

PRIVATE = "surprise party"
PRIVATE_PLAN = replace(PLAN, payload=text_payload(STRAND, PRIVATE))
EVENT = PRIVATE_PLAN.as_event(ACCOUNT, Scope(REALM))
SIGNED = sign_event(EVENT, SIGNER)
CONTENT = encrypt_value(PRIVATE_PLAN.as_json(), SECRET, ACCOUNT, PLAN.key)
BAD_JSON = [b'"%s', b'"%s\xff"', b'["%s",1.5]', b'"%s\\ud800"', b'{"%s":1,"surprise party":2}']

FAILING_CALLS = [
    *[(canonical.decode, form % PRIVATE.encode()) for form in BAD_JSON],
    (canonical.decode_canonical, f' "{PRIVATE}"'.encode()),
    *[(canonical.encode, {PRIVATE: bad}) for bad in (1.5, 2**60, PRIVATE.encode(), {(PRIVATE,): 1})],
    *[(canonical.encode, PRIVATE + bad) for bad in ("e\u0301", "\ufeff", "\ud800")],
    *[(check, PRIVATE) for check in (parse_timestamp, Hlc.parse, check_did_core, did_core_of)],
    *[(check, PRIVATE, "device") for check in (check_token_id, check_uuid_id, from_b64u)],
    (text_payload, STRAND, PRIVATE + "\x00"),
    *[(check_payload, PRIVATE_PLAN.payload | {name: PRIVATE}) for name in (*PLAN.payload, PRIVATE)],
    *[
        (Plan.parse, PRIVATE_PLAN.as_json() | {name: PRIVATE}, PLAN.key)
        for name in (*PLAN.as_json(), PRIVATE)
    ],
    (Plan.parse, PRIVATE_PLAN.as_json(), PRIVATE),
    (merge_plans, PLAN, PRIVATE_PLAN),
    (encrypt_value, {"note": PRIVATE * 5_000}, SECRET, ACCOUNT, PLAN.key),
    *[
        (decrypt_value, CONTENT | {name: PRIVATE}, [SECRET], ACCOUNT, PLAN.key)
        for name in (*CONTENT, PRIVATE)
    ],
    (sign_event, EVENT | {"payload": PRIVATE * 80_000}, SIGNER),
    (load_signed_event, SIGNED.body, some_id("event")),
    (check_commit, {"event_ref": PRIVATE}, SIGNED.event_id, None),
    (list, Snapshot(REALM).read({"realm_id": REALM, "current_state_entries": [PRIVATE]})),
]


@pytest.mark.parametrize("call", FAILING_CALLS, ids=lambda call: call[0].__qualname__)
def test_an_error_never_quotes_private_text(call):
    error = refusal(*call)

    assert PRIVATE not in repr(error) + "".join(traceback.format_exception(error))


@pytest.mark.parametrize("value", [PRIVATE_PLAN, SIGNED], ids=["plan", "signed event"])
def test_a_repr_leaves_the_message_out(value):
    assert PRIVATE not in repr(value)
