"""Holders and plans derived from their numbers, so that every process knows them without being told."""

import hashlib
from dataclasses import dataclass
from functools import cache

from dispatch.model.bundle import Bundle
from dispatch.model.holders import Holder, RecordedStation
from dispatch.model.stations import StationIdentity
from dispatch.protocol.encoding import b64u
from dispatch.protocol.hlc import Hlc
from dispatch.protocol.ids import token_id
from dispatch.protocol.messages import text_payload
from dispatch.protocol.plans import Plan

STATION_ID = "ak:did_core:webvh:bench"
# Holders from this number on have an encrypted Realm, whose group stays at one epoch.
FIRST_ENCRYPTED = 1_000_000
EPOCH = 1


@dataclass(frozen=True, slots=True)
class Message:
    """Each has a Strand of its own. `offset` is how long after the start it is due, in milliseconds."""

    holder: int
    number: int
    offset: int = 0

    @property
    def text(self) -> str:
        return f"Message {self.number} of holder {self.holder}: the stand-up starts in five minutes."

    @property
    def strand_id(self) -> str:
        return token_id("strand", digest("strand", self.holder, self.number))

    def plan(self, start: int) -> Plan:
        plan_id = f"ak:scheduled_send:{self.holder:08x}-0000-7000-8000-{self.number:012x}"
        return Plan(
            plan_id, start + self.offset, text_payload(self.strand_id, self.text), Hlc(1, 0, "00000000")
        )


def realm_id(holder: int) -> str:
    return token_id("realm", digest("realm", holder))


def identity(url: str) -> StationIdentity:
    return StationIdentity(url, STATION_ID, "ak:trust_domain:bench", f"{url}/_arkret/gate/account", "passkey")


@cache
def holder(number: int, url: str) -> Holder:
    """The grant is the holder's number, which is all that the receiver looks at."""
    bundle = {
        "schema": "sendlater.holder/v1",
        "name": f"holder{number}",
        "station_url": url,
        "account_id": {"principal_id": f"ak:did_core:webvh:h{number}", "station_id": STATION_ID},
        "did": f"did:webvh:h{number}:bench.example",
        "device_id": f"ak:device:{number:08x}-0000-7000-8000-000000000000",
        **{name: b64u(digest(name, number)) for name in ("device_key", "dpop_key", "account_secret")},
        "grant": {
            "session_grant": str(number),
            "session_grant_id": f"ak:session_grant:{number}",
            "audience_id": STATION_ID,
            "expires_at": "2999-01-01T00:00:00.000Z",
        },
    }
    if number >= FIRST_ENCRYPTED:
        bundle["recovery_public_key"] = b64u(digest("recovery", number))
    station = RecordedStation(0, identity(url))
    return Holder(
        id=number,
        version=0,
        bundle=Bundle.model_validate(bundle),
        station=station,
        control_realm_id=realm_id(number),
    )


def digest(*parts: object) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()
