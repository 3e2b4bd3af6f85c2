"""What only the remote form meets: tokens, addresses, and a network between it and the server."""

from datetime import timedelta

import pytest

import sendlater
from dispatch.errors import BadInput
from sendlater import _connection
from sendlater._http import Server
from tests.support.gateway import Gateway, Mishap
from tests.support.waiting import wait_until

HOUR = timedelta(hours=1)
LOST = Mishap()


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(_connection, "_SECONDS_BEFORE_REPEATS", (0, 0))


@pytest.fixture
def gateway(web):
    with Gateway(web.url) as started:
        yield started


@pytest.fixture
def scheduler(alice, web, gateway):
    with sendlater.Scheduler(url=gateway.url + "/", token=web.token("alice") + "\n") as opened:
        gateway.requests.clear()
        yield opened


def test_a_write_whose_answer_is_lost_is_repeated_and_not_doubled(alice, gateway, scheduler, send):
    gateway.mishaps += [LOST, Mishap(status=504)]
    message = send()
    gateway.mishaps += [Mishap(reaches_server=False), LOST]
    reminder = scheduler.remind("Call", at=2 * HOUR)

    assert gateway.requests == ["POST"] * 6
    assert (scheduler.list(), list(alice.entries.values())) == ([reminder, message], [1, 1])


@pytest.mark.parametrize("later", [[LOST, LOST], [Mishap(False, 403)], [Mishap(False, 429)] * 2])
def test_a_write_that_stays_unanswered_is_unknown_whatever_its_repeats_meet(alice, gateway, send, later):
    gateway.mishaps += [LOST, *later]

    with pytest.raises(sendlater.OutcomeUnknown, match="broke off") as raised:
        send()

    assert not raised.value.retryable
    assert send(key=raised.value.key).state == "scheduled"
    assert list(alice.entries.values()) == [1]


def test_what_would_double_is_never_repeated(gateway, scheduler, send):
    def lose(call, *arguments, **options):
        gateway.mishaps.append(LOST)
        with pytest.raises(sendlater.OutcomeUnknown) as raised:
            call(*arguments, **options)
        assert not raised.value.retryable

    delivery = send()
    lose(scheduler.edit, delivery.id, shift=HOUR)
    lose(scheduler.remind_series, "Call", at="2040-03-01 09:00", repeat="daily", tz="UTC")
    [series] = scheduler.list_series()
    lose(scheduler.skip_series, series.id)

    assert scheduler.get(delivery.id).due_at == delivery.due_at + HOUR
    assert scheduler.get_series(series.id).next.due_at.day == 2


def test_a_read_without_an_answer_is_retryable_and_a_wait_outlasts_it(gateway, scheduler, send):
    cancelled = scheduler.cancel(send().id)
    gateway.mishaps += [LOST] * 3

    with pytest.raises(sendlater.Error) as raised:
        scheduler.list()
    gateway.mishaps += [LOST, LOST, LOST, Mishap(False, 429)]

    assert (raised.type, raised.value.code, raised.value.retryable) == (sendlater.Error, "unreachable", True)
    assert (scheduler.wait(cancelled.id, 30), len(gateway.mishaps)) == (cancelled, 0)


def test_a_server_that_hangs_is_given_up_on(alice, web, gateway):
    with sendlater.Scheduler(url=gateway.url, token=web.token("alice"), timeout=2) as scheduler:
        gateway.mishaps.append(Mishap(reaches_server=False, hangs=True))

        with pytest.raises(sendlater.OutcomeUnknown, match="did not answer within 2 s"):
            scheduler.remind_series("Call", at=HOUR, repeat="daily")


def test_a_server_that_is_down_has_certainly_written_nothing(gateway, send):
    gateway.__exit__()

    with pytest.raises(sendlater.Error, match="cannot be reached") as raised:
        send()

    assert (raised.type, raised.value.code, raised.value.retryable) == (sendlater.Error, "unreachable", True)


def test_the_servers_own_rate_limit_says_how_long_to_wait(rig, alice, make_web):
    web = make_web(rig, http_rate=1)

    def refusal():
        try:
            scheduler.list_series()
        except sendlater.Error as error:
            return error

    with sendlater.Scheduler(url=web.url, token=web.token("alice")) as scheduler:
        error = wait_until(refusal, what="a refusal")

    assert (error.code, error.retryable, error.retry_after) == ("rate_limited", True, 1)


def test_a_token_is_refused_for_what_it_may_not_do(rig, alice, web):
    def refusal(token, call=lambda _: None):
        with (
            pytest.raises(sendlater.NotAllowed) as raised,
            sendlater.Scheduler(url=web.url, token=token) as it,
        ):
            call(it)
        assert (token in str(raised.value), raised.value.retryable) == (False, False)
        return raised.value.code

    def revoke_and_list(scheduler):
        rig.client.revoke_token(own)
        scheduler.list()

    own = web.token("alice")
    with pytest.raises(sendlater.BadInput, match="is for alice, and not for 'bob'"):
        sendlater.Scheduler("bob", url=web.url, token=own)
    assert refusal("slt_wrong") == refusal(own, revoke_and_list) == "unauthenticated"
    assert refusal(web.token(None)) == "forbidden"
    assert refusal(web.token("alice", read_only=True), lambda it: it.remind("Call", at=HOUR)) == "read_only"


def test_something_else_at_the_address_is_named_and_a_redirect_is_not_followed(alice, web, gateway):
    token = web.token("alice")
    gateway.mishaps += [Mishap(False, 200), Mishap(False, 307, (("Location", f"{gateway.url}/v1/me"),))]

    for url, status in ((gateway.url, 200), (gateway.url, 307), (f"{web.url}/elsewhere", 404)):
        with pytest.raises(sendlater.BadInput, match=f"answered {status}, and not as sendlater does"):
            sendlater.Scheduler(url=url, token=token)
    assert len(gateway.requests) == 2


@pytest.mark.parametrize(
    ("url", "token", "timeout", "cause"),
    [
        ("slt_secret", "https://sendlater.example", 60, "not an http"),
        ("https://me:slt_secret@sendlater.example", "slt_secret", 60, "has a user"),
        ("http://sendlater.example", "slt_secret", 60, "plain HTTP"),
        ("https://sendlater.example", "slt_secret\nHost: x", 60, "not a token"),
        ("https://sendlater.example", "", 60, "not a token"),
        ("https://sendlater.example", "slt_secret", 0, "positive"),
    ],
)
def test_an_address_or_token_that_cannot_be_right_is_refused_unquoted(url, token, timeout, cause):
    with pytest.raises(BadInput, match=cause) as raised:
        Server.checked(url, token, timeout, allow_http=False)

    assert "slt_secret" not in str(raised.value)


def test_plain_http_can_be_allowed():
    server = Server.checked("http://sendlater.example:8480/v1/", "slt_secret", 60, allow_http=True)

    assert (server.url, "slt_secret" in repr(server)) == ("http://sendlater.example:8480", False)


@pytest.mark.parametrize("half", ["url", "token"])
def test_half_of_a_remote_form_never_falls_back_to_the_database(alice, web, half):
    with pytest.raises(sendlater.BadInput, match="url= and token= go together"):
        sendlater.Scheduler(**{half: web.url})
