"""Whatever a Station answers, the client gives a value or a clear refusal, and the store takes it."""

import json

import pytest

from dispatch.errors import SendlaterError
from dispatch.model.outcomes import Accepted
from dispatch.station.answers import read_refusal
from dispatch.station.transport import Reply
from tests.fuzz.mutating import LONG, Mutant, crashes, dump, dump_lines, mutants
from tests.fuzz.recording import DESCRIBE, SUBSCRIBE, check_setback, record

pytestmark = pytest.mark.timeout(1800 if LONG else 180)

SUBMIT = "ak.self.events.command.submit.v1"
GET = "ak.self.account_data.resource.get.v1"
DELETE = "ak.self.account_data.resource.delete.v1"
STRANDS = "ak.self.strand.read.list.v1"
REFRESH = "ak.gate.account.command.refresh_session_grant.v1"

ANSWERS = {
    "describe at enrolment": ("enrol", DESCRIBE),
    "describe for pacing": ("pace", DESCRIBE),
    "current principal": ("enrol", "ak.self.current_principal.read.resolve.v1"),
    "submit": ("submit", SUBMIT),
    "committed event": ("read_event", "ak.self.committed_event.resource.get.v1"),
    "snapshot": ("read_event", "ak.self.realm_state_snapshot.read.manifest_head.v1"),
    "stream list": ("renew", "ak.self.realm.read.streams.v1"),
    "scan": ("renew", "ak.self.committed_event.read.scan.v1"),
    "entry": ("get", GET),
    "deleted entry": ("get_deleted", GET),
    "write": ("delete", DELETE),
    "overtaken write": ("delete_overtaken", DELETE),
    "entry list": ("sync", "ak.self.account_data.read.list.v1"),
    "feed frames": ("follow", SUBSCRIBE),
    "realm list": ("realms", SUBSCRIBE),
    "strand list": ("strands", STRANDS),
    "refresh": ("refresh", REFRESH),
    "push": ("push", "ak.edge.push.command.notify.v1"),
}


@pytest.mark.parametrize(("call", "operation"), ANSWERS.values(), ids=ANSWERS)
def test_a_damaged_answer_is_used_or_refused(calls, run, call, operation):
    valid, attempt = record(calls, run, call, operation)
    damaged = mutants(valid, 30, dump_lines if operation == SUBSCRIBE else dump)

    assert crashes(damaged, attempt, SendlaterError) == []


def test_a_damaged_commit_is_never_taken_for_ours(calls, run):
    valid, attempt = record(calls, run, "submit", SUBMIT)
    assert isinstance(attempt(dump(valid)), Accepted)

    for mutant in mutants(valid, 200):
        if isinstance(attempt(mutant.data), Accepted):
            commit = json.loads(mutant.data)["commit"]
            assert commit | {"signature": None} == valid["commit"] | {"signature": None}, mutant


def test_a_damaged_problem_gives_a_plain_reason_and_a_bounded_wait():
    problem = {"type": "https://arkret.org/problems/quarantine", "reason_code": "spam", "retry_after_ms": 5}

    def attempt(body):
        for status in (204, 302, 401, 409, 429, 503):
            check_setback(read_refusal(Reply(status, {}, body), 0))

    assert crashes(mutants(problem, 150), attempt) == []


def test_a_damaged_date_or_delay_in_a_header_gives_a_bounded_wait():
    date, problem = "Fri, 01 Jan 2027 09:00:00 GMT", b'{"type":"https://arkret.org/problems/unauthenticated"}'
    parts = ["", "0", "-1", "0001", "9999", "9" * 5000, "+2359", "-9999", "\u0663", "\udc80", "99:99:99"]
    texts = parts + [date.replace(word, part) for word in date.split() for part in parts]

    def attempt(text):
        check_setback(read_refusal(Reply(401, {"Date": text, "Retry-After": text}, problem), 0))

    assert crashes([Mutant(ascii(text[:60]), text) for text in texts], attempt) == []
