"""What the holder's machine keeps of an enrolment, to resume it and later to renew it."""

import os
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from dispatch.model.bundle import Bundle, DeviceId, Dialect, Grant, Key, KeyText, check_name
from dispatch.model.stations import StationIdentity
from dispatch.protocol.dpop import DpopKey
from dispatch.protocol.encoding import b64u, from_b64u
from dispatch.protocol.ids import AccountId, did_core_of, new_uuid_id
from dispatch.protocol.signing import SigningKey


def new_key() -> str:
    return b64u(os.urandom(32))


def dpop_key_of(seed: str) -> DpopKey:
    return DpopKey(from_b64u(seed, "the DPoP key"))


def _did(text: str) -> str:
    did_core_of(text)
    return text


class Part(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)


class Handoff(Part):
    """A login that has yet to be traded for a grant."""

    token: str = Field(pattern=r"^[!-~]+$", max_length=8192, repr=False)
    subject: str
    expires_at: int
    # Stored before it is sent, because only the same bytes fetch a grant whose reply was lost.
    grant_request: str | None = Field(default=None, repr=False)


class Pairing(Part):
    """A finalized request, whose code may have been shown."""

    request_id: str
    code: str = Field(pattern=r"^[ -~]{1,128}$", repr=False)
    expires_at: int
    proof: dict[str, Any]
    event_id: str | None = None
    is_checked: bool = False


class Device(Part):
    id: DeviceId = Field(default_factory=lambda: new_uuid_id("device"))
    key: Key = Field(default_factory=new_key)
    # Pairing announces its public half. Nothing is encrypted to it yet.
    hpke_key: Key = Field(default_factory=new_key)
    pairing: Pairing | None = None

    @property
    def signing_key(self) -> SigningKey:
        return SigningKey(from_b64u(self.key, "the device key"))

    @property
    def is_approved(self) -> bool:
        return self.pairing is not None and self.pairing.event_id is not None


class Choices(Part):
    """Options that hold for renewals too, until they are given again."""

    client_id: str | None = None
    to: str | None = None
    add: bool = False
    # The holder has agreed to sendlater joining their encrypted conversations.
    encrypted: bool = False
    dialect: Dialect = Dialect()


class Record(Part):
    format: Literal["sendlater.enrolment/v1"] = Field(default="sendlater.enrolment/v1", alias="schema")
    name: Annotated[str, AfterValidator(check_name)]
    station: StationIdentity
    did: Annotated[str, AfterValidator(_did)]
    handle: str
    choices: Choices
    dpop_key: Key
    device: Device = Field(default_factory=Device)
    handoff: Handoff | None = None
    # Only until it is handed over: a grant can be refreshed in one place alone.
    grant: Grant | None = Field(default=None, repr=False)
    # The current one first.
    secrets: list[KeyText] = Field(default=[], repr=False)
    series_id: str | None = None
    # Kept only while the holder agrees to encrypted conversations.
    recovery_public_key: KeyText | None = None
    # Unlocked since the last bundle, so a resumed renewal need not ask for the words again.
    has_fresh_secret: bool = False

    @property
    def account(self) -> AccountId:
        return AccountId(did_core_of(self.did), self.station.service_id)

    @property
    def needs_recovery_key(self) -> bool:
        return not self.secrets or (self.choices.encrypted and self.recovery_public_key is None)

    @property
    def verification_method(self) -> str:
        return f"{self.did}#{self.device.id}"

    def bundle(self, timezone: str | None) -> Bundle:
        return Bundle.model_validate(
            {
                "schema": "sendlater.holder/v1",
                "name": self.name,
                "station_url": self.station.url,
                "account_id": self.account.as_json(),
                "did": self.did,
                "device_id": self.device.id,
                "device_key": self.device.key,
                "dpop_key": self.dpop_key,
                "account_secret": self.secrets[0],
                "earlier_account_secrets": self.secrets[1:],
                "grant": self.grant,
                "timezone": timezone,
                "dialect": self.choices.dialect,
                "recovery_public_key": self.recovery_public_key,
            }
        )
