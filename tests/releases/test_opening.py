"""Data stored by a release opens, whole, in every later one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from dispatch.model.claims import Duty
from persistence import schema
from persistence.db.database import Database
from tests.releases.contents import MASTER_KEY, contents

_HERE = Path(__file__).parent
_RECORDINGS = [
    pytest.param(path, marks=() if path.stem == "sqlite" else pytest.mark.system)
    for path in sorted(_HERE.glob("*/*.sql"))
]


@pytest.fixture(params=_RECORDINGS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def recording(request):
    return request.param


@pytest.fixture
def upgraded(recording, request, tmp_path, make_rig):
    if recording.stem == "sqlite":
        url = f"sqlite:///{tmp_path / 'old.db'}"
        with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
            connection.executescript(recording.read_text())
    else:
        url = request.getfixturevalue("postgres").create_database()
        with psycopg.connect(url) as connection:
            connection.execute(recording.read_text())
    schema.migrate(Database(url, pooled=False))
    return make_rig(url, master_key=MASTER_KEY)


def test_the_current_schema_has_been_recorded():
    assert {path.stem for path in _HERE.glob(f"{schema.CURRENT_REVISION}/*.sql")} == {"postgresql", "sqlite"}


def test_everything_that_was_stored_reads_the_same(upgraded, recording):
    recorded = json.loads(recording.with_suffix(".json").read_text())

    assert _as_far_as(contents(upgraded.client), recorded) == recorded


def test_it_takes_new_work(upgraded, box):
    carol = upgraded.enrol(box, "carol")

    sent = upgraded.cli(
        "send", "new", "--holder", "carol", "--strand", carol.strand_id, "--at", "in 1h", "--json"
    )

    assert upgraded.delivery(sent.json["id"]).state == "scheduled"


def test_the_scopes_of_the_first_release_s_plans_are_looked_up_again_at_once(upgraded, recording):
    due = {"deliveries": "scope_due_at", "duties WHERE duty = 'scopes'": "due_at"}

    latest = [upgraded.sql(f"SELECT max({column}) AS at FROM {rows}")[0].at for rows, column in due.items()]

    assert [at <= upgraded.store.now() for at in latest] == [recording.parent.name == "0001"] * 2


def test_every_holder_has_a_row_for_every_duty(upgraded):
    rows = upgraded.sql("SELECT holder_id, duty FROM duties")

    assert {tuple(row) for row in rows} == {
        (view.id, duty) for view in upgraded.views.holders() for duty in Duty
    }


def _as_far_as(value, recorded):
    """`value` without the members that later releases added."""
    if isinstance(value, dict) and isinstance(recorded, dict):
        return {
            name: _as_far_as(member, recorded[name]) for name, member in value.items() if name in recorded
        }
    if isinstance(value, list) and isinstance(recorded, list) and len(value) == len(recorded):
        return [_as_far_as(*pair) for pair in zip(value, recorded, strict=True)]
    return value
