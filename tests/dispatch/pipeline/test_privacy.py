"""Neither text nor keys can be read in the database, the logs or the metrics."""

import logging

import pytest
import structlog
from prometheus_client import generate_latest

from dispatch.model.deliveries import State
from dispatch.pipeline.message import MessageCourier
from dispatch.protocol.encoding import from_b64u
from sandbox import faults
from tests.support.pipeline import ago
from tests.support.privacy import MARKER, everything_stored
from worker.logs import configure_logs


@pytest.fixture
def _debug_logs(monkeypatch):
    """The worker's own logging at its most talkative, whatever earlier tests have configured."""
    earlier = structlog.get_config()
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logs("json", "debug")
    yield
    structlog.configure(**earlier)


@pytest.mark.usefixtures("_debug_logs")
def test_no_text_key_or_grant_is_readable_anywhere(any_rig, box, capsys, monkeypatch):
    rig, confirm = any_rig, MessageCourier.confirm
    alice = rig.enrol(box)
    alice.app.schedule(f"{MARKER} still waiting", ago(-3600))
    alice.app.schedule(f"{MARKER} unparsable", ago(9), payload={MARKER: MARKER})
    crashing = alice.app.schedule(f"{MARKER} crashing", ago(8))
    alice.app.schedule(f"{MARKER} refused", ago(7))
    sent = alice.app.schedule(f"{MARKER} retried", ago(6))
    box.inject(faults.Problem(422, "schema_violation", detail=f"bad text {MARKER}"), match="refused")
    box.inject(faults.RawReply(200, f"<html>{MARKER}</html>"), match="retried")

    async def choke(self, delivery):
        if delivery.id == crashing:
            raise ValueError(delivery.stored_plan)
        return await confirm(self, delivery)

    monkeypatch.setattr(MessageCourier, "confirm", choke)
    rig.start()
    rig.wait_for(sent, State.SENT)
    rig.stop()

    keys = [alice.bundle[name] for name in ("device_key", "dpop_key", "account_secret")]
    keys.append(rig.env["SENDLATER_MASTER_KEY"])
    private = [text.encode() for text in (MARKER, alice.bundle["grant"]["session_grant"], *keys)]
    private += [from_b64u(key, "a key") for key in keys]
    places = {
        "database": everything_stored(rig),
        "logs": "".join(capsys.readouterr()).encode(),
        "metrics": generate_latest(rig.registry),
    }
    assert sent.encode() in places["database"]
    assert b"delivery_crashed" in places["logs"]
    assert [(place, value) for place, seen in places.items() for value in private if value in seen] == []
