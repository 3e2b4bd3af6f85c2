import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, event, inspect

from dispatch.errors import BadInput
from persistence import schema
from persistence.db.database import Database
from persistence.tables import metadata


@pytest.fixture(params=["sqlite", "postgres"])
def empty_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path / 'empty.db'}"
    else:
        server = request.getfixturevalue("postgres")
        url = server.create_database()
        yield url
        server.drop_database(url)


def is_compared(name):
    """Indexes on expressions cannot be read back. The tests of the views show that each is there and used."""
    return not (name or "").startswith("deliveries_by_")


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_add_up_to_the_tables(desk):
    options = {"version_table": "sendlater_version", "compare_server_default": True}
    options["include_object"] = lambda _object, name, *_: is_compared(name)
    with desk.database.transaction(writes=False) as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection, opts=options), metadata) == []

        # Alembic compares neither check constraints nor whether an index is partial.
        stored, where = inspect(tx.connection), f"{tx.connection.dialect.name}_where"
        for name, table in metadata.tables.items():
            checks = {each.name for each in table.constraints if isinstance(each, CheckConstraint)}
            partial = {index.name for index in table.indexes if where in dict(index.dialect_kwargs)}
            indexes = stored.get_indexes(name)
            assert {check["name"] for check in stored.get_check_constraints(name)} == checks
            assert {
                each["name"]
                for each in indexes
                if where in each.get("dialect_options", {}) and is_compared(each["name"])
            } == set(filter(is_compared, partial))


def test_of_several_migrations_at_once_one_does_the_work(empty_url):
    database = Database(empty_url, pooled=False)
    with pytest.raises(BadInput, match="sendlater migrate"):
        schema.require_current(database)
    start = threading.Barrier(4)

    def migrate(_):
        own = Database(empty_url, pooled=False)
        start.wait(30)
        return schema.migrate(own)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(migrate, range(4)))

    assert (found.count(None), found.count(schema.CURRENT_REVISION)) == (1, 3)
    schema.require_current(database)


def test_a_new_sqlite_file_is_waited_for_while_another_process_sets_it_up(tmp_path):
    database, switches = Database(f"sqlite:///{tmp_path / 'new.db'}", pooled=False), []
    with closing(sqlite3.connect(database.name, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")

        def give_way_at_the_second_try(statement):
            switches.append("journal_mode" in statement)
            if sum(switches) == 2:
                rival.rollback()

        @event.listens_for(database.engine, "connect", insert=True)
        def watch(connection, _record):
            connection.set_trace_callback(give_way_at_the_second_try)

        assert schema.stored_revision(database) is None


def test_a_migration_that_breaks_off_leaves_nothing_behind(empty_url, monkeypatch):
    database, upgrade = Database(empty_url, pooled=False), command.upgrade

    def upgrade_and_break(*arguments):
        upgrade(*arguments)
        raise RuntimeError("broken off")

    monkeypatch.setattr(command, "upgrade", upgrade_and_break)
    with pytest.raises(RuntimeError, match="broken off"):
        schema.migrate(database)

    assert inspect(database.engine).get_table_names() == []


def test_a_newer_schema_is_refused_and_left_as_it_is(desk, alice):
    desk.run("UPDATE sendlater_version SET version_num = '9999'")
    before = desk.everything()

    for use in (schema.migrate, schema.require_current):
        with pytest.raises(BadInput, match="newer sendlater"):
            use(desk.database)

    assert desk.run("SELECT version_num FROM sendlater_version") == [("9999",)]
    assert desk.everything() == before
