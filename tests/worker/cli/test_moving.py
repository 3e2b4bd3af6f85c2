"""`copy-database`, as an operator runs it."""

import tracemalloc
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from sqlalchemy import event, select, text

from dispatch.errors import BadInput
from dispatch.model.deliveries import State
from persistence import schema
from persistence.db.database import Database
from persistence.moving.copy import copy_database
from persistence.tables import metadata
from tests.support.commands import TARGET, refuse, send, succeed
from tests.support.events import cancelled, subscribe, taken, wait_until_pushed
from tests.support.membership import consenting
from tests.support.pipeline import ago, texts
from tests.support.waiting import wait_until


@pytest.fixture
def new_sqlite(tmp_path):
    return f"sqlite:///{tmp_path / 'new.db'}"


@pytest.fixture
def new_postgres(postgres):
    yield (url := postgres.create_database())
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgres"])
def new_url(request):
    return request.getfixturevalue(f"new_{request.param}")


def rows_in(url):
    with closing(Database(url)) as database:
        return {
            name: sorted(database.read(select(table)), key=repr)
            for name, table in metadata.tables.items()
            if not table.info.get("derived")
        }


def execute(url, *statements):
    with closing(Database(url)) as database, database.transaction() as tx:
        for statement in statements:
            tx.execute(text(statement))


def rig_on(url, old, make_rig):
    return make_rig(url, master_key=old.env["SENDLATER_MASTER_KEY"])


def stop(rig):
    """Spares the copy its wait for another tick."""
    rig.stop()
    rig.sql("UPDATE fleet SET last_tick_at = last_tick_at - 60000")


def test_every_row_arrives_and_the_copy_goes_on_sending_to_a_group(any_rig, new_url, box, make_rig):
    old, alice = any_rig, consenting(any_rig, box)
    room = alice.mls.add_realm()
    first = alice.app.schedule("before", ago(1), room.strand_id)
    succeed(old, "remind", TARGET, "--at", "in 1h", "--repeat", "daily", "--tz", "UTC")
    succeed(old, "draft", "set", alice.strand_id, "grüße")
    succeed(old, "token", "create", "--operator")
    old.start()
    old.wait_for(first, State.SENT)
    stop(old)
    before = rows_in(old.settings.database_url)

    copied = succeed(old, "copy-database", "--to", new_url)["tables"]

    assert rows_in(new_url) == before
    assert {name: each["rows"] for name, each in copied.items()} == {
        name: len(before[name]) for name in before
    }
    assert all(before[name] for name in ("mls_groups", "series", "tokens", "attempts"))
    new = rig_on(new_url, old, make_rig)
    second = alice.app.schedule("after", ago(1), room.strand_id)
    new.sync()
    new.start()
    new.wait_for(second, State.SENT)
    assert (texts(alice), box.unreadable) == (["before", "after"], [])


def test_a_number_that_was_given_out_is_not_given_again(any_rig, new_url, box, make_rig):
    for name in ("alice", "bob"):
        any_rig.enrol(box, name)
    removed = any_rig.client.holder("bob").id
    succeed(any_rig, "holder", "remove", "bob", "--yes")

    succeed(any_rig, "copy-database", "--to", new_url)

    new = rig_on(new_url, any_rig, make_rig)
    new.enrol(box, "carol")
    assert new.client.holder("carol").id == removed + 1


def test_no_event_is_invented_and_a_cursor_goes_on_where_it_was(any_rig, new_url, box, make_rig):
    old, alice = any_rig, any_rig.enrol(box)
    read = cancelled(old, alice)
    cursor, unread = str(old.client.events(None).next_cursor), cancelled(old, alice)

    succeed(old, "copy-database", "--to", new_url)

    new = rig_on(new_url, old, make_rig)
    later = cancelled(new, alice)
    for after, expected in ((None, [read, unread, later]), (cursor, [unread, later])):
        assert [each.delivery.id for each in new.client.events(None, after).events] == expected


def test_a_subscription_gets_from_the_copy_only_what_it_was_still_owed(
    any_rig, new_url, box, make_rig, receiver
):
    old, alice = any_rig, any_rig.enrol(box)
    subscribe(old, receiver)
    pushed = cancelled(old, alice)
    old.start()
    wait_until_pushed(old)
    old.stop()
    owed = cancelled(old, alice)
    events = [each.as_json() for each in old.client.events(None).events]

    succeed(old, "copy-database", "--to", new_url)

    new = rig_on(new_url, old, make_rig)
    new.start()
    wait_until_pushed(new)
    assert taken(receiver) == [pushed, owed]
    assert [hook.json for hook in receiver.received] == events


def test_the_source_is_closed_even_to_a_process_that_had_it_open(any_rig, box, new_sqlite, tmp_path):
    rig, plan_id = any_rig, send(any_rig, any_rig.enrol(box))

    succeed(rig, "copy-database", "--to", new_sqlite)

    for command in (["list"], ["migrate"], ["copy-database", "--to", f"sqlite:///{tmp_path / 'third.db'}"]):
        refuse(rig, 2, f"has been moved to {tmp_path / 'new.db'}", *command)
    with pytest.raises(BadInput, match="has been moved"):
        rig.client.cancel(rig.delivery(plan_id))
    assert succeed(rig, "copy-database", "--unmark")["was_copied_to"] == str(tmp_path / "new.db")
    assert succeed(rig, "cancel", plan_id)["state"] == "cancelled"


def test_a_source_with_a_running_worker_is_refused(any_rig, box, new_sqlite):
    alice = any_rig.enrol(box)
    any_rig.start()
    wait_until(lambda: any_rig.sql("SELECT last_tick_at FROM fleet")[0][0])

    refuse(any_rig, 3, "in use (a worker is running)", "copy-database", "--to", new_sqlite)

    any_rig.wait_for(send(any_rig, alice, at="now"), State.SENT)


def test_a_source_with_a_live_claim_is_refused(rig, alice, new_sqlite):
    rig.sql("UPDATE duties SET leased_until = :until", until=rig.store.now() + 60_000)

    refuse(rig, 3, "in use (work is claimed)", "copy-database", "--to", new_sqlite)

    assert not rows_in(new_sqlite)["holders"]


@pytest.mark.parametrize("owner", ["sendlater", "another program"])
def test_a_target_that_is_not_empty_is_refused(rig, alice, new_url, owner):
    if owner == "sendlater":
        schema.migrate(Database(new_url, pooled=False))
        execute(new_url, "INSERT INTO removals (at, deliveries) VALUES (1, 1)")
    else:
        execute(new_url, "CREATE TABLE invoices (number integer)")

    refuse(rig, 3, "is not empty", "copy-database", "--to", new_url)

    send(rig, alice)


def test_mistakes_in_the_arguments_are_named(rig, monkeypatch):
    monkeypatch.chdir((source := Path(rig.store.database.name)).parent)

    refuse(rig, 2, "either --to or --unmark", "copy-database")
    refuse(rig, 2, "--to is not usable", "copy-database", "--to", "new.db")
    refuse(rig, 2, "cannot be copied to itself", "copy-database", "--to", f"sqlite:///{source.name}")


@pytest.mark.parametrize("meddling", ["UPDATE holders SET name = 'other'", "DELETE FROM duties"])
def test_a_target_that_does_not_keep_what_it_is_given_stays_empty(rig, alice, new_sqlite, meddling):
    rig.sql("INSERT INTO sync_gaps (holder_id, began_at, ended_at) SELECT id, 1, 2 FROM holders")
    schema.migrate(Database(new_sqlite, pooled=False))
    execute(new_sqlite, f"CREATE TRIGGER meddle AFTER INSERT ON sync_gaps BEGIN {meddling}; END")

    refuse(rig, 1, "did not keep the rows", "copy-database", "--to", new_sqlite)

    assert not rows_in(new_sqlite)["holders"]
    send(rig, alice)


def test_a_value_that_postgresql_cannot_hold_is_refused_without_being_shown(rig, alice, new_postgres):
    rig.sql("UPDATE holders SET feed_cursor = :cursor", cursor="private\0")

    ran = refuse(rig, 1, "refused a row of holders", "copy-database", "--to", new_postgres)

    assert "private" not in ran.err
    assert not rows_in(new_postgres)["holders"]


@pytest.mark.parametrize("commits", [0, 1, 2], ids=["unmarked", "marked", "committed"])
def test_an_interrupted_copy_leaves_one_database_in_use_and_can_be_repeated(rig, alice, new_url, commits):
    send(rig, alice)
    before, left = rows_in(rig.settings.database_url), iter(range(commits, -1, -1))
    with closing(Database(rig.settings.database_url)) as source, closing(Database(new_url)) as target:

        def interrupt(_connection):
            if not next(left):
                raise KeyboardInterrupt

        def progress(_total):
            for database in (source, target):
                event.listen(database.engine, "commit", interrupt)
            return nullcontext(lambda _done: None)

        with pytest.raises(KeyboardInterrupt):
            copy_database(source, target, progress)

    assert (rig.cli("list").status == 0, bool(rows_in(new_url)["holders"])) == (commits == 0, commits == 2)
    succeed(rig, "copy-database", "--to", new_url)
    assert rows_in(new_url) == before
    refuse(rig, 2, "has been moved", "list")


def test_memory_does_not_grow_with_a_table(rig, alice, new_sqlite):
    size, copies = 2**16, 640
    for _ in range(copies // 64):
        rig.sql(
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 64) "
            "INSERT INTO draft_copies (holder_id, key, kept_at, expires_at, value) "
            f"SELECT id, 'key', 1, 2, CAST(hex(zeroblob({size // 2})) AS BLOB) FROM holders, n"
        )
    schema.migrate(Database(new_sqlite, pooled=False))
    tracemalloc.start()
    try:
        copied = succeed(rig, "copy-database", "--to", new_sqlite)["tables"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert copied["draft_copies"]["rows"] == copies
    assert peak < size * copies / 2
