"""`sendlater token …`, judged by what the server then lets in."""

import pytest

from dispatch.errors import StoreUnavailable
from persistence.store.holders import removal
from tests.support.commands import refuse, said, succeed, use_webhook
from tests.support.web import refusal


def test_a_token_is_shown_once_stored_as_a_hash_and_refused_once_it_is_revoked(web, rig, alice):
    made = succeed(
        rig, "token", "create", "--holder", "alice", "--read-only", "--expires", "1d", "--label", "ci"
    )
    api = web.client(secret := made.pop("token"))

    me = api.succeed("GET", "/v1/me")
    assert (me["token"], me["read_only"], me["expires_at"]) == (made["id"], True, made["expires_at"])
    assert succeed(rig, "token", "list") == {"items": [made]}
    assert secret[-20:] not in repr(rig.sql("SELECT * FROM tokens") + rig.sql("SELECT * FROM audit"))

    assert succeed(rig, "token", "revoke", secret)["state"] == "revoked"
    refused = api.get("/v1/me")
    assert (refusal(refused), refused.headers["WWW-Authenticate"]) == ((401, "unauthenticated"), "Bearer")


def test_a_removed_holders_token_does_not_pass_to_the_next_holder_of_that_name(web, rig, alice):
    api = web.client(rig.cli("token", "create", "--holder", "alice").out.strip())
    assert api.get("/v1/me").ok

    succeed(rig, "holder", "remove", "alice", "--yes")
    rig.add(alice.bundle)

    assert refusal(api.get("/v1/me")) == (401, "unauthenticated")


def test_a_removal_that_is_cut_short_has_already_ended_the_holders_tokens(api, operator, rig, monkeypatch):
    def fail(*_):
        raise StoreUnavailable("The database does not answer")

    monkeypatch.setattr(removal, "_delete_history", fail)
    with pytest.raises(StoreUnavailable):
        rig.client.remove_holder(rig.client.holder_view("alice"))

    assert refusal(api.get("/v1/agenda")) == (401, "unauthenticated")
    assert operator.get("/v1/me").ok


def test_revoking_a_token_names_what_it_may_have_left_behind(web, rig, box, api, receiver):
    def warned(holder, **options):
        ran = rig.cli("token", "revoke", web.token(holder, **options))
        assert ran.status == 0
        return said(ran)

    use_webhook(rig, receiver)
    by_command = succeed(rig, "subscription", "add", receiver.url, "--holder", "alice")["id"]
    assert warned("alice") == warned(None) == ""

    rig.enrol(box, "bob")
    hook = {"url": "https://hooks.test/in"}
    api.succeed("PUT", "/v1/channel", json={"type": "webhook", "reveal": True, **hook})
    over_http = api.succeed("POST", "/v1/subscriptions", 201, json=hook)["id"]

    hers, operators = warned("alice"), warned(None)
    assert [word in hers for word in ("channel clear", over_http, by_command)] == [True, True, False]
    assert [word in operators for word in ("channel clear", over_http)] == [False, True]
    assert warned("bob") == warned("alice", read_only=True) == ""


def test_a_token_that_is_not_clearly_described_is_not_made(rig, alice):
    refuse(rig, 2, "either --holder NAME or --operator", "token", "create")
    refuse(rig, 2, "either --holder NAME or --operator", "token", "create", "--operator", "--holder", "alice")
    refuse(rig, 2, "no holder named 'bob'", "token", "create", "--holder", "bob")
    refuse(rig, 2, "--expires", "token", "create", "--operator", "--expires", "1ms")
    refuse(rig, 2, "--label", "token", "create", "--operator", "--label", "two\nlines")
    refuse(rig, 2, "No token has that id", "token", "revoke", "nothing")

    assert succeed(rig, "token", "list") == {"items": []}
