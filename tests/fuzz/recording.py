"""Records a valid answer from the Station, so that a test can play a damaged one in its place."""

import json
import re

from dispatch.errors import StoreUnavailable
from dispatch.model.outcomes import Setback

DESCRIBE = "ak.server.read.describe.v1"
SUBSCRIBE = "ak.self.account.stream.subscribe.v1"


def check_setback(answer):
    """Its reason goes to logs, metrics and the database, and its wait is added to an instant."""
    if isinstance(answer, Setback):
        assert re.fullmatch(r"[a-z][a-z0-9_]{0,63}", answer.reason)
        assert 0 <= answer.retry_after < 2**40


def record(calls, run, call, operation):
    """The valid answer, and a function that makes the call again with another in its place."""
    run(getattr(calls, call)())
    calls.tape.is_recording = False

    def attempt(body):
        calls.tape.swap(operation, body)
        try:
            check_setback(answer := run(getattr(calls, call)()))
        except StoreUnavailable as error:
            raise AssertionError(f"the database refused it: {error}") from None
        assert calls.tape.was_played
        return answer

    valid = calls.tape.replies[operation].body
    return [*map(json.loads, valid.splitlines())] if operation == SUBSCRIBE else json.loads(valid), attempt
