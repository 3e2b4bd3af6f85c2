from contextlib import closing
from types import SimpleNamespace

import pytest

from persistence.db import database


@pytest.mark.parametrize(("leaves_gaps", "expected"), [(True, [0.02, 0.1]), (False, [])])
def test_writes_that_queue_leave_sqlite_free_for_as_long_as_they_took(
    sqlite_url, monkeypatch, leaves_gaps, expected
):
    slept = []
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now, sleep=slept.append)
    monkeypatch.setattr(database, "time", clock)

    with closing(database.Database(sqlite_url)) as opened:
        opened.leaves_gaps = leaves_gaps
        for seconds in (0.02, 5, 0):
            with opened.transaction():
                clock.now += seconds
            with opened.transaction(writes=False):
                pass

    assert [seconds for seconds in slept if seconds] == pytest.approx(expected)
