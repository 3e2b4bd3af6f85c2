"""What the first release froze leaves with the same bytes from a database of the other kind."""

import json
import os
import subprocess

import pytest

from dispatch.model.deliveries import State
from ops.fleet.compose import CHECKOUT
from sandbox import faults
from tests.releases.contents import MASTER_KEY
from tests.support.commands import succeed
from tests.support.pipeline import ago, texts
from tests.support.processes import Fleet
from tests.support.waiting import wait_until

_FIRST_RELEASE = "caaf725527beaa8ebe8ad7d8004bff6b43fe90d7"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", _FIRST_RELEASE], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("it needs a clone with the whole history")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


@pytest.mark.parametrize("first_kind", ["sqlite", "postgresql"])
def test_frozen_work_is_finished_after_a_migration_and_a_move(
    release, first_kind, postgres, box, tmp_path, make_rig
):
    urls = {"sqlite": f"sqlite:///{tmp_path / 'sendlater.db'}", "postgresql": postgres.create_database()}
    old_url, [new_url] = urls.pop(first_kind), urls.values()
    alice = box.add_holder("alice")
    (bundle := tmp_path / "bundle.json").write_text(json.dumps(alice.bundle))
    bundle.chmod(0o600)
    frozen, expired = alice.app.schedule("frozen", ago(1)), alice.app.schedule("expired", ago(2 * 86400))
    outage = box.inject(faults.Problem(503, "temporarily_unavailable"), match="frozen", times=None)
    env = {"SENDLATER_DATABASE_URL": old_url, "SENDLATER_MASTER_KEY": MASTER_KEY}
    with (
        Fleet(tmp_path / "old", env | {"PYTHONPATH": str(release)}, retry_base="1s") as old,
        Fleet(tmp_path / "new", env) as upgraded,
    ):
        weekly = ("send", "weekly", "--strand", alice.strand_id, "--at", "in 1h", "--repeat", "weekly")
        assert old.sendlater("migrate", "--json").wait() == 0
        assert json.loads(old.processes[0].out)["to"] == "0001"
        for command in (("holder", "add", bundle), weekly):
            assert old.sendlater(*command).wait() == 0
        running = old.run()
        wait_until(lambda: box.submits, 60, "the release to submit")
        assert running.stop() == 0
        outage.clear()
        refused = box.submits

        for command in (("migrate",), ("copy-database", "--to", new_url)):
            assert upgraded.sendlater(*command).wait() == 0

    rig = make_rig(new_url, master_key=MASTER_KEY)
    assert rig.delivery(frozen).state is State.FROZEN
    rig.start()
    rig.wait_for(frozen, State.SENT)
    assert [submit.body for submit in box.submits] == [refused[0].body] * (len(refused) + 1)
    assert (texts(alice), rig.delivery(expired).state) == (["frozen"], State.EXPIRED)
    assert [series["state"] for series in succeed(rig, "series", "list")["items"]] == ["active"]
