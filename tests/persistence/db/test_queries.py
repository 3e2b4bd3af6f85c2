import importlib
import pkgutil
import sqlite3
from collections import defaultdict
from contextlib import closing

import pytest
from sqlalchemy import exc

import persistence
from persistence.db.queries import Query, add_sqlite_functions

ECHO = Query(
    "SELECT v.number, v.small, v.flag, v.words, v.data FROM {rows} ORDER BY v.number",
    rows="number bigint, small int, flag boolean, words text, data bytea",
)


def test_a_batch_reaches_the_database_as_it_was_given(desk):
    rows = [
        (-(2**63), -(2**31), False, "", b""),
        (0, None, None, None, None),
        (1, 0, True, "NULL", b"\x00\xff"),
        (2**63 - 1, 2**31 - 1, True, '{"é", \\ 😀}', bytes(range(256))),
    ]

    with desk.database.transaction(writes=False) as tx:
        assert [tuple(row) for row in tx.run(ECHO, rows)] == rows


def test_a_colon_or_a_percent_sign_in_the_sql_is_no_parameter(desk):
    query = Query(
        "SELECT 'notice:' || '100%' || :word AS joined, 7 % 4 AS rest, CAST(:word AS text) AS again"
    )

    [row] = desk.database.read(query, word="%s :x", unused=1)

    assert (row.joined, row.rest, row.again) == ("notice:100%%s :x", 3, "%s :x")


def test_a_query_that_fails_raises_sqlalchemys_error_without_its_parameters(desk):
    with pytest.raises(exc.IntegrityError) as raised, desk.database.transaction() as tx:
        tx.run(Query("INSERT INTO fleet (id, master_key_id) VALUES (1, :secret)"), secret="hunter" + "2")

    assert "hunter2" not in str(raised.value)


def queries_with_rows():
    names = [found.name for found in pkgutil.walk_packages(persistence.__path__, "persistence.")]
    for module in (importlib.import_module(name) for name in names if "migrations" not in name):
        for name, query in vars(module).items():
            if isinstance(query, Query) and "json_each(:v)" in query.sqlite:
                yield f"{module.__name__}.{name}", query


def test_sqlite_never_reads_a_batch_again_for_each_row_of_a_table(sqlite_url):
    queries, quadratic = dict(queries_with_rows()), []
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as connection:
        add_sqlite_functions(connection)
        for name, query in queries.items():
            plan = connection.execute(f"EXPLAIN QUERY PLAN {query.sqlite}", defaultdict(lambda: "[]"))
            loops = defaultdict(list)
            for _, parent, _, step in plan:
                if step.startswith(("SCAN", "SEARCH")):
                    loops[parent].append(step)
            quadratic += [name for _, *inner in loops.values() if "json_each" in str(inner)]

    assert len(queries) > 50
    assert quadratic == []
