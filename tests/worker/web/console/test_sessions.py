"""Signing in and out, and what guards every page and form."""

import hmac
import re
import socket
from urllib.parse import urlsplit

import pytest

from persistence.store.sql_store import SqlStore
from tests.support.commands import send, succeed
from tests.support.web import said_on
from worker.web.app import create_app
from worker.web.door import Door
from worker.web.openapi import endpoints

PAGES = [
    e for e in endpoints(create_app(Door(None, None, None, None), None)) if e.path.startswith("/console")
]


@pytest.fixture
def paths(rig, alice):
    """Of every page with that method, about things that exist."""
    message, series = send(rig, alice), send(rig, alice, "again", "--repeat", "daily")
    things = {"delivery_id": message, "series_id": series, "holder": "alice", "name": "none.css"}
    return lambda method: [page.path.format(**things) for page in PAGES if page.method == method]


def is_signed_in(client):
    return "sign-in" not in client.get("/console").headers["Location"]


def test_the_cookie_is_not_the_token_and_neither_is_stored(any_rig, box, make_web):
    any_rig.enrol(box)
    web = make_web(any_rig)
    secret, browser = web.token("alice"), web.client()

    reply = browser.post("/console/sign-in", data={"token": f" {secret}\n"})

    cookie, session = reply.headers["Set-Cookie"], browser.cookies["sendlater_session"]
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(cookie.split("; "))
    assert secret not in cookie
    assert session.encode() not in bytes(any_rig.sql("SELECT secret_hash FROM console_sessions")[0][0])
    assert browser.get("/console").headers["Location"] == "/console/agenda"
    assert web.client(session).get("/v1/me").status_code == 401
    assert browser.get("/v1/me").status_code == 401
    assert not is_signed_in(web.client(secret))


def test_behind_a_tls_proxy_the_cookie_is_secure(web):
    headers = {"Origin": "https://console.example", "Host": "console.example"}

    reply = web.client().post("/console/sign-in", data={"token": web.token(None)}, headers=headers)

    assert "Secure" in reply.headers["Set-Cookie"].split("; ")


def test_a_session_holds_at_another_server_until_it_is_signed_out_of(web, make_web, rig):
    browser, copy = web.sign_in(web.token(None, read_only=True)), make_web(rig).client()
    copy.cookies.update(browser.cookies)
    assert is_signed_in(copy)

    browser.submit("/console/sign-out")

    assert not is_signed_in(copy)


def test_signing_out_of_a_session_that_never_was_writes_nothing(web, monkeypatch):
    deleted, browser = [], web.client()
    monkeypatch.setattr(SqlStore, "delete_session", lambda _, secret_hash: deleted.append(secret_hash))
    form = {"csrf": hmac.new(b"made-up", b"form", "sha256").hexdigest()}

    reply = browser.post("/console/sign-out", data=form, cookies={"sendlater_session": "made-up"})

    assert (reply.status_code, deleted) == (303, [])
    web.sign_in(web.token(None)).submit("/console/sign-out")
    assert len(deleted) == 1


def test_a_form_that_is_still_arriving_when_its_token_is_revoked_does_nothing(web, rig, hers):
    server, form = urlsplit(web.url), f"csrf={hers.csrf}&text=late&at=in+1h"
    head = [
        "POST /console/reminders/new HTTP/1.1",
        f"Host: {server.netloc}",
        f"Cookie: sendlater_session={hers.cookies['sendlater_session']}",
        f"Content-Length: {len(form)}",
        "Expect: 100-continue",
    ]
    with socket.create_connection((server.hostname, server.port), timeout=60) as connection:
        connection.sendall("\r\n".join([*head, "", ""]).encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 100 ")
        succeed(rig, "token", "revoke", rig.client.tokens(None)[0].id)
        connection.sendall(form.encode())

        assert connection.recv(1000).startswith(b"HTTP/1.1 401 ")
    assert rig.sql("SELECT id FROM deliveries") == []


def test_a_session_ends_with_age_or_when_the_token_has_too_many(any_rig, make_web):
    web = make_web(any_rig)
    secret, other = web.token(None), web.sign_in(web.token(None))
    first = web.sign_in(secret)
    for _ in range(19):
        any_rig.client.begin_session(any_rig.client.authenticate(secret))
    assert is_signed_in(first)

    last = web.sign_in(secret)
    assert [is_signed_in(each) for each in (first, last, other)] == [False, True, True]
    any_rig.sql("UPDATE console_sessions SET expires_at = expires_at - 14 * 86400000")
    assert not is_signed_in(last)


def test_signing_in_leads_back_only_to_a_page_of_the_console(web):
    def leads_to(then):
        return web.client().post("/console/sign-in", data={"token": secret, "next": then}).headers["Location"]

    secret, wanted = web.token(None), "/console/deliveries?state=failed"
    form = web.client().get(web.client().get(wanted).headers["Location"])

    assert f'name="next" value="{wanted}"' in form.text
    assert leads_to(wanted) == wanted
    assert {leads_to(then) for then in ("//a.example", "https://a.example", "/console/../v1", "\n")} == {
        "/console"
    }


def test_every_form_refuses_another_site_and_a_missing_or_foreign_form_token(web, rig, hers, paths):
    operator = web.sign_in(web.token(None))
    before = rig.sql("SELECT * FROM audit")
    for browser, stranger in ((hers, operator), (operator, hers)):
        for path in paths("POST"):
            tries = [{"headers": {"Origin": origin}} for origin in ("https://a.example", "null")]
            tries += [{"headers": {"Sec-Fetch-Site": site}} for site in ("cross-site", "same-site")]
            if path != "/console/sign-in":
                tries += [{"data": {"csrf": token}} for token in (None, "é", stranger.csrf)]
            for options in tries:
                reply = browser.post(path, **options)
                assert (reply.status_code, "from another site" in reply.text) == (403, True), (path, options)
    assert rig.sql("SELECT * FROM audit") == before


def test_every_page_has_a_strict_policy_and_nothing_that_it_would_forbid(web, hers, paths):
    operator = web.sign_in(web.token(None))
    replies = [browser.get(path) for browser in (hers, operator) for path in (*paths("GET"), "/console/none")]
    pages = [reply for reply in replies if reply.status_code != 303]

    assert {reply.status_code for reply in pages} == {200, 403, 404, 422}
    for reply in pages:
        policy = dict(part.split(" ", 1) for part in reply.headers["Content-Security-Policy"].split("; "))
        assert set(policy.values()) == {"'none'", "'self'"}
        assert {policy[name] for name in ("default-src", "frame-ancestors", "base-uri")} == {"'none'"}
        assert reply.headers["Cache-Control"] == "no-store"
        assert not re.search(r' (style|on\w+)=|<style|(src|href|action)="(?![/#]\w)', reply.text), reply.url


def test_a_read_only_token_is_shown_no_form_but_that_for_signing_out(web, paths):
    browsers = [web.sign_in(web.token(name, read_only=True)) for name in ("alice", None)]

    shown = "".join(
        each.get(path).text for each in browsers for path in paths("GET") if "sign-in" not in path
    )

    assert "hello" in shown
    assert set(re.findall(r'method="post" action="([^"]+)"', shown)) == {"/console/sign-out"}


@pytest.mark.parametrize("odd", ["\x00\x01a\x04", "9" * 5000, "9999-12-31", "0001-01-01", "<i>²"])
def test_no_odd_value_in_a_field_is_a_server_error_or_becomes_markup(odd, make_web, rig, alice, paths):
    web = make_web(rig, http_rate=10_000)
    sound = {"text": "hi", "strand": alice.strand_id, "at": "in 1h", "repeat": "daily", "scope": "all"}
    sound |= {"action": "retry", "through": "friday"}
    takes = {
        "alice": {
            "GET /console/agenda": "since search",
            "GET /console/history": "state after",
            "GET /console/when": "at repeat until count skip_holidays",
            "GET /console/conversations": "strand",
            "POST /console/compose": "text strand at mention nonce",
            "POST /console/reminders/new": "text",
            "POST /console/channel": "address",
            "POST /edit": "text strand at repeat until",
            "POST /skip": "at from through",
            "POST /console/sign-in": "token",
        },
        None: {
            "GET /console/deliveries": "holder station kind reason since until after",
            "GET /console/holders": "search start",
            "POST /console/bulk": "action previewed",
            "POST /console/pause": "station",
        },
    }
    for holder, routes in takes.items():
        browser = web.sign_in(web.token(holder))
        for route, names in routes.items():
            method, ending = route.split()
            found = [path for path in paths(method) if path.endswith(ending)]
            assert found
            for path, name in ((path, name) for path in found for name in names.split()):
                reply = browser.request(
                    method, path, **{"data" if method == "POST" else "params": sound | {name: odd}}
                )
                assert reply.status_code < 500, (path, name)
                assert "<i>" not in reply.text, (path, name)


def test_a_text_is_given_back_when_the_session_has_ended_but_not_to_another_site(rig, hers):
    succeed(rig, "token", "revoke", rig.client.tokens(None)[0].id)
    form = {"text": "A long letter"}

    reply = hers.post("/console/compose", data=form)

    assert (reply.status_code, "A long letter" in said_on(reply)) == (401, True)
    assert (
        "letter" not in hers.post("/console/compose", data=form, headers={"Origin": "https://a.example"}).text
    )


def test_news_is_shown_once_and_only_if_it_was_meant_for_this_session(web, alice):
    ours, theirs = (web.sign_in(web.token(None)) for _ in range(2))
    news = ours.post("/console/holders/alice/pause").cookies["sendlater_news"]
    theirs.cookies.set("sendlater_news", news)

    shown = ["Paused alice." in browser.get("/console/holders").text for browser in (theirs, ours, ours)]

    assert shown == [False, True, False]


def test_a_body_past_the_limit_is_refused_with_a_page(hers):
    reply = hers.post("/console/compose", data={"text": "x" * 300_000})

    assert (reply.status_code, "go back and shorten it" in said_on(reply)) == (413, True)
