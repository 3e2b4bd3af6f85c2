import base64
import hashlib

import pytest
import rfc8785

from dispatch.protocol.commits import check_commit, has_derived_id
from dispatch.protocol.events import Scope
from tests.support.samples import CIRCLE, REALM, damaged, refusal, some_id, without

EVENT = some_id("event")
SCOPE = Scope(REALM).as_json()
OTHER_SCOPE = Scope(some_id("realm", "other")).as_json()


def commit(**changes):
    """Hashed after the changes, so that only the check under test can refuse it."""
    body = {
        "authority_ref": some_id("event", "genesis"),
        "committed_at": "2027-03-01T09:00:00.000Z",
        "event_ref": EVENT,
        "governance_generation": 0,
        "previous_commit_ref": some_id("realm_commit"),
        "realm_id": REALM,
        "stream_position": 7,
        "stream_ref": SCOPE,
        **changes,
    }
    token = base64.urlsafe_b64encode(b"\x01" + hashlib.sha256(rfc8785.dumps(body)).digest()).decode()
    body = {"commit_id": f"ak:realm_commit:{token}", **body}
    signed_digest = "sha256:" + hashlib.sha256(rfc8785.dumps(body)).hexdigest()
    return {**body, "signature": {"context": "ak.realm_commit_signature.v1", "signed_digest": signed_digest}}


@pytest.mark.parametrize(
    "changes", [{}, {"stream_position": 0, "previous_commit_ref": None}, {"added_by_a_later_station": [1]}]
)
def test_a_sound_commit_is_returned_whole(changes):
    assert check_commit(commit(**changes), EVENT, SCOPE) == commit(**changes)
    assert has_derived_id(commit(**changes))


def test_any_stream_of_the_realm_will_do_where_no_scope_is_expected():
    in_circle = commit(stream_ref=Scope(REALM, CIRCLE).as_json())

    assert check_commit(in_circle, EVENT, None) == in_circle
    refusal(check_commit, commit(stream_ref=OTHER_SCOPE), EVENT, None)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "no commit"),
        (commit(event_ref=some_id("event", "other")), "another Event"),
        (commit(realm_id="home"), "realm id"),
        (commit(realm_id=OTHER_SCOPE["realm_id"]), "not in the commit's Realm"),
        (commit(realm_id=OTHER_SCOPE["realm_id"], stream_ref=OTHER_SCOPE), "another scope"),
        (commit(stream_ref=Scope(REALM, CIRCLE).as_json()), "another scope"),
        *[(commit(stream_position=position), "no stream position") for position in (-1, True, "7", None)],
        (commit(stream_position=0), "predecessor"),
        (commit(previous_commit_ref=None), "predecessor"),
        (without(commit(), "signature"), "not signed as a commit"),
        (commit() | {"signature": commit()["signature"] | {"context": "other"}}, "not signed as a commit"),
        (commit() | {"stream_position": 8}, "signed digest"),
    ],
)
def test_each_check_refuses_on_its_own(answer, cause):
    assert cause in str(refusal(check_commit, answer, EVENT, SCOPE))


def test_damage_anywhere_in_a_commit_is_refused():
    for answer in damaged(commit()):
        refusal(check_commit, answer, EVENT, SCOPE)


def test_an_id_made_by_another_formula_is_noticed_but_not_refused():
    answer = commit(commit_id=some_id("realm_commit", "other"))

    assert not has_derived_id(check_commit(answer, EVENT, SCOPE))
