"""What is done for a few holders reads only those, whatever PostgreSQL's statistics say."""

import pytest

from dispatch.model.claims import Duty
from persistence.tables import holders
from tests.support.statistics import counting_rows

CROWD = 3000
ROWS_READ = """
    SELECT seq_tup_read + pg_stat_get_xact_tuples_returned('holders_pkey'::regclass)
        + pg_stat_get_xact_tuples_returned('holders_account'::regclass)
    FROM pg_stat_xact_user_tables WHERE relname = 'holders'
"""


@pytest.fixture(params=["SELECT 1", "ANALYZE"], ids=["without statistics", "with statistics"])
def crowded(request, postgres_url, make_desk):
    desk = make_desk(postgres_url)
    desk.add("alice")
    copied = ", ".join(name for name in holders.c.keys() if name not in ("id", "name", "principal_id"))  # noqa: SIM118
    desk.run(
        f"INSERT INTO holders (name, principal_id, {copied}) "
        f"SELECT name || n, principal_id || n, {copied} FROM holders, generate_series(1, {CROWD}) AS n"
    )
    desk.run(
        "INSERT INTO duties (holder_id, duty, due_at) SELECT h.id, u.duty, u.due_at - h.id "
        "FROM holders AS h, duties AS u WHERE h.name <> 'alice'"
    )
    desk.run(request.param)
    return desk


def test_a_claim_reads_only_the_holders_that_it_takes(crowded):
    with counting_rows(crowded, ROWS_READ) as holders_read:
        claims = crowded.claims(Duty.SYNC, limit=16)

    assert len(claims) == 16
    assert 16 <= holders_read() < 100


def test_adding_a_holder_reads_no_other(crowded):
    with counting_rows(crowded, ROWS_READ) as holders_read:
        crowded.add("bob")

    assert 1 <= holders_read() < 100


def test_a_new_holder_is_claimed_only_for_what_can_have_work(desk, alice):
    assert desk.store.tick(dict.fromkeys(Duty, 0)).due_duties == {Duty.REFRESH, Duty.FEED, Duty.SYNC}
