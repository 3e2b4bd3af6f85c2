"""Commits in a large group at a sandbox, applied by the workers that carry a load of other holders' messages."""

import json
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

from benchmarks.speed import ours
from benchmarks.speed.stage import Stage, now, sleep_until
from benchmarks.speed.world import Message
from dispatch.model.bundle import parse_bundle
from dispatch.protocol.events import Scope
from sandbox import Sandbox
from tests.support.blocking import BlockingClient
from tests.support.processes import Process
from worker.settings import Settings

MEMBERS = 500
_COMMITS = 20
_APART = 900


def run(stage: Stage, messages: Sequence[Message]) -> tuple[list[float], ours.Timing]:
    """Each Commit's milliseconds, from the request that fetches it until its epoch is durably stored."""
    ours.enrol(stage, {})
    settings = Settings(database_url=stage.database_url, master_key=ours.MASTER_KEY)
    with Sandbox() as box, closing(BlockingClient(settings, print)) as client:
        holder = box.add_holder("member", encrypted=True)
        # The holder's app and sendlater make up the number.
        room = holder.mls.add_realm(members=MEMBERS - 2)
        client.add_holder(parse_bundle(json.dumps(holder.bundle).encode()))
        group = client.holder_view(holder.name).id, Scope(room.realm_id)
        taken = []

        def commit(worker: Process) -> None:
            start = now()
            stage.wait_for(lambda: client.store.membership(*group).current, "the group to be joined")
            assert room.size == MEMBERS
            for number in range(_COMMITS):
                (room.remove_member, room.add_members)[number % 2]()
                # As a look-up does that finds a later epoch.
                client.store.ask_for_group(*group, stale_epoch=room.epoch - 1)
                sleep_until(start + (number + 1) * _APART)
                stage.wait_for(lambda: client.store.membership(*group).current, "a Commit to be applied")
                assert client.store.membership(*group).current.root.secret == room.root
            scans = [request.time for request in box.requests if request.operation == "scan"]
            for line in worker.events("epoch_installed")[-_COMMITS:]:
                stored_at = datetime.fromisoformat(line["timestamp"]).timestamp()
                taken.append(1000 * (stored_at - max(at for at in scans if at < stored_at)))

        return taken, ours.run(stage, messages, while_running=commit)
