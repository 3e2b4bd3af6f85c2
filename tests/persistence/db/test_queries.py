from persistence.db.queries import Query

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
