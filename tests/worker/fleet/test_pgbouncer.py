"""Everything through a pooler in transaction mode."""

import json

import pytest

from dispatch.model.deliveries import State
from sandbox import faults
from tests.support.pgbouncer import PgBouncer
from tests.support.processes import Fleet
from tests.worker.fleet.asking import wait_until_well
from tests.worker.fleet.checks import (
    assert_sent_once_in_order,
    schedule_overdue,
    texts_for,
    wait_until_retired,
)


@pytest.fixture
def pooler(postgres):
    url = postgres.create_database()
    with PgBouncer(url) as server:
        yield server
    postgres.drop_database(url)


def test_the_whole_flow_works_through_pgbouncer(pooler, make_rig, box, redis_server, tmp_path):
    with Fleet(tmp_path / "migration", {}, database_url=pooler.url) as migration:
        assert migration.sendlater("migrate").wait() == 0
    rig = make_rig(pooler.url)
    alice, bob = rig.enrol(box), rig.enrol(box, "bob")
    schedule_overdue(bob, 40, strands=4)
    box.inject(faults.DropReply(), match="says 003")

    def command(*arguments):
        ran = rig.cli(*arguments, "--json")
        assert ran.status == 0, ran.err
        return ran.json

    with Fleet(tmp_path / "fleet", rig.env, broker_url=redis_server.url, lease="30s") as fleet:
        beat, worker = fleet.beat(), fleet.worker(2)
        kept, dropped = (
            command("send", text, "--holder", "alice", "--strand", alice.strand_id, "--at", "+1h")["id"]
            for text in ("draft", "never")
        )
        command("edit", kept, "--text", "final")
        command("cancel", dropped)
        command("send-now", kept)
        wait_until_retired(alice, bob)
        for name in ("sync", "list", "status", "prune"):
            command(name)
        wait_until_well(worker)
        assert worker.scrape().total("deliveries_total", kind="send", state="sent") == 41
        assert (worker.stop(), beat.stop()) == (0, 0)

    assert_sent_once_in_order(alice, ["final"])
    assert_sent_once_in_order(bob, texts_for(bob, 40))
    assert rig.delivery(dropped).state == State.CANCELLED
    events = [json.loads(line) for line in worker.err.splitlines()]
    assert [e for e in events if e["level"] == "error" or e["event"].endswith("_failed")] == []
    assert "ERROR" not in pooler.log()
