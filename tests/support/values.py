"""Real values for the store, built in one place."""

import hashlib
import json
import os

from dispatch.model.bundle import parse_bundle
from dispatch.model.deliveries import Frozen, ScopeCheck
from dispatch.model.entries import EntryStatus, Sighting
from dispatch.model.stations import StationIdentity
from dispatch.protocol import canonical
from dispatch.protocol.encoding import b64u, digest
from dispatch.protocol.events import Scope, sign_event
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.ids import new_uuid_id, token_id
from dispatch.protocol.messages import text_payload
from dispatch.protocol.plans import PLAN_PREFIX, Plan
from dispatch.protocol.snapshots import StrandState


def content_id(kind, name):
    return token_id(kind, hashlib.sha256(f"{kind} {name}".encode()).digest())


REALM = content_id("realm", "team")
SCOPE_CHECK = ScopeCheck(strand=StrandState(scope=Scope(REALM), encrypted=False), checked_at=1234)


def new_key():
    return b64u(os.urandom(32))


def identity(station="north"):
    return StationIdentity(
        url=f"https://{station}.invalid",
        service_id=f"ak:did_core:webvh:z{station}",
        trust_domain=f"ak:trust_domain:{station}.invalid",
        gate_url=f"https://{station}.invalid/_arkret/gate/account",
        login_methods="passkey",
    )


def bundle(name="alice", *, account=None, station="north", **members):
    home, scid = identity(station), f"z{account or name}"
    document = {
        "schema": "sendlater.holder/v1",
        "name": name,
        "station_url": home.url,
        "account_id": {"principal_id": f"ak:did_core:webvh:{scid}", "station_id": home.service_id},
        "did": f"did:webvh:{scid}:people.invalid",
        "device_id": new_uuid_id("device"),
        "device_key": new_key(),
        "dpop_key": new_key(),
        "account_secret": new_key(),
        "grant": {
            "session_grant": new_key(),
            "session_grant_id": new_uuid_id("session_grant"),
            "audience_id": home.service_id,
            "expires_at": "2100-01-01T00:00:00.000Z",
        },
    }
    return parse_bundle(json.dumps(document | members).encode())


def plan_id(number):
    """Ids sort as their numbers do."""
    return f"ak:scheduled_send:01900000-0000-7000-8000-{number:012x}"


def written(number=1, *, due_at, revision=1, text="Good morning", strand="general", written_at=0):
    plan = Plan(
        id=plan_id(number),
        send_at=due_at,
        payload=text_payload(content_id("strand", strand), text),
        updated_hlc=Hlc(written_at, 0, "0000000a"),
    )
    plaintext = canonical.encode(plan.as_json())
    return Sighting(key=plan.key, revision=revision, status=EntryStatus.LIVE, value=plan, plaintext=plaintext)


def deleted(number=1, *, revision):
    return Sighting(key=PLAN_PREFIX + plan_id(number), revision=revision, status=EntryStatus.DELETED)


def unreadable(number=1, *, revision):
    key = PLAN_PREFIX + plan_id(number)
    return Sighting(key=key, revision=revision, status=EntryStatus.UNREADABLE, reason="secret_stale")


def authored(holder, delivery):
    event = sign_event(delivery.plan.as_event(holder.account, Scope(REALM)), holder.signer)
    return Frozen(
        body=event.body, digest=digest(event.body), event_id=event.event_id, message_id=event.message_id
    )
