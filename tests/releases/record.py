"""Records a database of each kind for the current schema: `pytest tests/releases/record.py`.

Run it once when a release changes the schema. A recording that exists is never replaced.
"""

import json
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from dispatch.model.deliveries import Kind, State
from persistence.schema import CURRENT_REVISION
from sandbox import WebhookReceiver, faults
from tests.releases.contents import MASTER_KEY, contents
from tests.support.waiting import wait_until

_FAR_AHEAD = "2999-01-01T09:00:00Z"


def test_record(make_rig, any_url, make_box, request):
    kind = any_url.partition(":")[0]
    path = Path(__file__).with_name(CURRENT_REVISION) / f"{kind}.sql"
    assert not path.exists()
    rig = make_rig(any_url, master_key=MASTER_KEY)
    with WebhookReceiver() as receiver:
        _live_a_little(rig, make_box(), receiver)
        rig.stop()

    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".json").write_text(json.dumps(contents(rig.client), indent=1) + "\n")
    if kind == "sqlite":
        with closing(sqlite3.connect(rig.store.database.name)) as connection:
            path.write_text("\n".join(connection.iterdump()) + "\n")
    else:
        dump = request.getfixturevalue("postgres").dump(any_url, "--inserts", "--no-owner")
        path.write_text(re.sub(r"^(--.*|\\.*|SET .*|)\n", "", dump, flags=re.MULTILINE))


def _live_a_little(rig, box, receiver):
    """Leaves a delivery of every kind and in every state."""
    alice, past = rig.enrol(box), time.time() - 5
    rig.cli("channel", "set", "webhook", receiver.url, "--secret", receiver.secret)
    box.inject(
        faults.Problem(503, "temporarily_unavailable", retry_after=3600), match="frozen text", times=None
    )
    box.inject(faults.Rejected("policy_denied"), match="failed text")
    box.inject(faults.DropRequest(), match="unknown text")
    box.inject(faults.Rejected("policy_denied"), match="unknown text")
    plans = {
        state: alice.app.schedule(
            f"{state} text, grüße", past - 2 * 86400 * (state is State.EXPIRED), alice.add_strand()
        )
        for state in (State.SENT, State.FROZEN, State.FAILED, State.UNKNOWN, State.EXPIRED)
    }
    alice.app.remind(alice.strand_id, past, "a note")
    alice.app.write_unreadable("ak.reminders.v1:damaged")
    for text in ("scheduled text", "cancelled text"):
        last = rig.cli("send", text, "--strand", alice.strand_id, "--at", _FAR_AHEAD, "--json").json
    rig.cli("cancel", last["id"])
    rig.cli("remind", alice.realm_id, "--at", _FAR_AHEAD)
    rig.cli("snooze", alice.realm_id, "--until", _FAR_AHEAD)
    rig.cli("send", "series text", "--strand", alice.strand_id, "--at", _FAR_AHEAD, "--repeat", "daily")
    rig.cli("send", "pinned text", "--strand", alice.strand_id, "--at", _FAR_AHEAD, "--pin")
    for text in ("first draft", "second draft"):
        rig.cli("draft", "set", alice.strand_id, text, "--keep", "36500d")
    rig.start()
    for state, plan_id in plans.items():
        rig.wait_for(plan_id, state)
    wait_until(lambda: [notice.state for notice in rig.deliveries(Kind.NOTICE)] == [State.SENT] * 3)
    wait_until(lambda: rig.deliveries(Kind.REMINDER)[0].state is State.SENT)
    rig.enrol(box, "bob")
    rig.cli("holder", "pause", "bob")
