"""The master key changes while an engine keeps sending."""

import stat

import pytest

from dispatch.model.deliveries import State
from persistence.store.sql_store import SqlStore
from tests.support.commands import refuse, send, succeed
from tests.support.pipeline import ago, gate, raising_once, reach, texts
from worker.storage import new_master_key


@pytest.fixture
def home_rig(make_rig):
    """With the database and the key that sendlater makes for itself."""
    return make_rig("", master_key="")


def rotate_during_a_submit(rig, box, rotate):
    alice = rig.enrol(box)
    rig.enrol(box, "bob")
    alice.app.schedule("before", ago(9))
    after = alice.app.schedule("after", ago(8))
    submit = gate(box)
    rig.start()
    reach(submit)

    assert rotate() == {"rewrapped": 2}
    submit.open()

    rig.wait_for(after, State.SENT)
    assert texts(alice) == ["before", "after"]
    return alice


def test_after_a_rotation_the_new_key_alone_opens_everything(make_rig, any_url, box, monkeypatch):
    monkeypatch.setattr("persistence.store.keys._ROWS_PER_COMMIT", 1)
    old, new = new_master_key(), new_master_key()
    make_rig(any_url, master_key=old)
    rig = make_rig(any_url, master_key=f"{new},{old}")

    alice = rotate_during_a_submit(rig, box, lambda: succeed(rig, "keys", "rotate"))

    assert succeed(rig, "keys", "rotate") == {"rewrapped": 0}
    monkeypatch.setenv("SENDLATER_MASTER_KEY", new)
    send(rig, alice)
    monkeypatch.setenv("SENDLATER_MASTER_KEY", old)
    refuse(rig, 2, "not the one", "keys", "rotate")


def test_a_running_engine_picks_up_a_rotated_key_file(home_rig, box):
    path = home_rig.settings.home / "master.key"
    old = path.read_text().strip()

    alice = rotate_during_a_submit(home_rig, box, lambda: succeed(home_rig, "keys", "rotate"))

    assert old not in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    send(home_rig, alice)


def test_an_interrupted_rotation_of_the_key_file_loses_nothing(home_rig, box, monkeypatch):
    alice = home_rig.enrol(box)
    with monkeypatch.context() as patch:
        patch.setattr(SqlStore, "rotate_master_key", raising_once(KeyboardInterrupt()))
        assert home_rig.cli("keys", "rotate").status == 130

    send(home_rig, alice)
    assert succeed(home_rig, "keys", "rotate") == {"rewrapped": 1}
    assert "," not in (home_rig.settings.home / "master.key").read_text()


def test_rotating_the_generated_key_keeps_the_earlier_ones_for_older_backups(home_rig):
    home, earlier = home_rig.settings.home, []
    for _ in range(2):
        earlier.insert(0, (home / "master.key").read_text().strip())
        assert home_rig.cli("keys", "rotate").status == 0

    assert (home / "master.key.old").read_text().strip().split(",") == earlier
    assert (home / "master.key.old").stat().st_mode & 0o777 == 0o600
