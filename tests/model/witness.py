"""The guarantees, judged from the Station's own log and from the rows as each store call leaves them."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations

from dispatch.protocol.encoding import digest
from dispatch.protocol.timestamps import parse_timestamp

_ROWS = """
    SELECT id, state, reason, lane, due_at, wake_at, revision, frozen_at, finished_at, retire_at, event_id,
        message_id, digest, attempt_count, attempt_open, may_have_landed, failures, superseded
    FROM deliveries WHERE kind = 'send'
"""


@dataclass(eq=False)
class Plan:
    """What was asked for. Every version has a text of its own, which is how the log names it."""

    id: str | None = None
    # The versions whose writer has finished, whether or not it succeeded.
    texts: set[str] = field(default_factory=set)
    withdrawn: set[str] = field(default_factory=set)
    called_off: bool = False


def _event_bytes(body):
    return body.removeprefix(b'{"event":').removesuffix(b"}")


class Witness:
    def __init__(self, world, box):
        self._world, self._box = world, box
        self.holder = None
        self.rows = {}
        self._plan_of = {}
        self._violations = []
        self._calls = 0
        self._frozen_in, self._known_since = {}, {}
        self._may_land_out_of_turn = set()

    def new_text(self, plan):
        text = f"version {len(self._plan_of)}"
        self._plan_of[text] = plan
        return text

    def store_called(self, name, process):
        before, self.rows = self.rows, {row.id: row for row in self._world.sql(_ROWS)}
        self._calls += 1
        now, leased_until = self._world.time.now(), getattr(process, "leased_until", None)
        if leased_until is not None and leased_until <= now and before != self.rows:
            self._violations.append(f"G6: {name} changed a delivery after its lease ran out")
        for row in self.rows.values():
            if row != (old := before.get(row.id)):
                self._changed(old, row, now)

    def _changed(self, old, row, now):
        if old is None or (old.due_at, old.revision) != (row.due_at, row.revision):
            self._known_since[row.id] = self._calls
        if row.state == "unknown" or (old and old.finished_at and not row.finished_at):
            self._may_land_out_of_turn.add(row.id)
        if row.event_id and row.due_at > now:
            self._violations.append("G1: an id was computed before the plan was due")
        if old and old.state == "sent" and row.state != "sent":
            self._violations.append("G3: a sent delivery was reopened")
        is_live = old and old.frozen_at and not old.superseded
        if is_live and (old.digest, old.event_id) != (row.digest, row.event_id):
            self._violations.append("G2: what was frozen has changed")
        if row.frozen_at:
            self._frozen_in.setdefault(row.id, self._calls)
        if row.attempt_count > (old.attempt_count if old else 0) and any(
            other.lane == row.lane and not other.finished_at and _turn(other) < _turn(row)
            for other in self.rows.values()
        ):
            self._violations.append("G4: an attempt began before its predecessor was final")

    def submitting(self, body):
        if not any(
            row.digest == digest(_event_bytes(body)) and row.attempt_count for row in self.rows.values()
        ):
            self._violations.append("G1: bytes were submitted that are not frozen")

    def check(self):
        assert not self._violations, self._violations[0]
        messages = self.holder.messages
        ours = [message for message in messages if message.device_id != self.holder.app.device_id]
        self._check_submits()
        assert all(n == 1 for n in Counter(m.text for m in messages).values()), "G3: a version was sent twice"
        ours = self._remembered(ours)
        assert len({self._plan_of[m.text] for m in ours}) == len(ours), "G3: a plan was sent twice"
        for message in ours:
            assert message.text not in self._plan_of[message.text].withdrawn, "G5: a withdrawn text was sent"
        self._check_order(ours)
        self._check_states(messages, ours)

    def _remembered(self, ours):
        """The messages that the database has had the chance to know of."""
        return ours

    def _check_submits(self):
        bodies = defaultdict(set)
        for submit in self._box.submits:
            bodies[self._plan_of[submit.text]].add(submit.body)
            due_at = parse_timestamp(json.loads(submit.body)["event"]["created_at"])
            assert submit.received_at * 1000 >= due_at, "G4: a message was submitted early"
        assert all(len(seen) == 1 for seen in bodies.values()), "G2: a retry sent other bytes"

    def _check_order(self, ours):
        for first, second in combinations(map(self._row_of, ours), 2):
            if first.lane == second.lane and _turn(second) < _turn(first):
                found_late = self._known_since[second.id] > self._frozen_in[first.id]
                assert found_late or second.id in self._may_land_out_of_turn, "G4: committed out of order"

    def _check_states(self, messages, ours):
        committed = {message.event_id for message in messages}
        for row in self.rows.values():
            assert row.state != "sent" or row.event_id in committed, "G7: sent, but the Station has no commit"
            assert row.state == "sent" or not row.finished_at or row.reason, "G3: ended without a reason"
        for row in map(self._row_of, ours):
            assert row.state in ("frozen", "sent", "unknown"), f"G7: it landed, but is {row.state}"

    def _row_of(self, message):
        return next(row for row in self.rows.values() if row.event_id == message.event_id)


def _turn(row):
    return row.due_at, row.id
