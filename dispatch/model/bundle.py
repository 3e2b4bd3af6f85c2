"""The holder bundle: everything that lets sendlater act as one of a holder's devices."""

import json
import re
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from dispatch.errors import BadInput
from dispatch.model.addresses import station_base_url
from dispatch.model.validation import Fault
from dispatch.protocol import canonical, ids
from dispatch.protocol.encoding import from_b64u
from dispatch.protocol.timestamps import from_datetime

MAX_BUNDLE_BYTES = 64 * 1024
_NAME = re.compile(r"\w[\w.@+-]{0,63}")


def _key(text: str) -> str:
    from_b64u(text, "it", 32)
    return text


def check_name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError("a name is 1 to 64 letters, digits or . _ @ + -")
    return text


def _plausible(moment: datetime) -> datetime:
    if not 2000 <= moment.year <= 9000:
        raise ValueError("it is not a plausible time")
    return moment


def _device_id(text: str) -> str:
    return ids.check_uuid_id(text, "device")


KeyText = Annotated[str, AfterValidator(_key)]
Key = Annotated[KeyText, Field(repr=False)]
DeviceId = Annotated[str, AfterValidator(_device_id)]
DidCore = Annotated[str, AfterValidator(ids.check_did_core)]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Grant(_Model):
    """The Account Authority's answer as received, so unknown members are kept."""

    model_config = ConfigDict(extra="allow")

    session_grant: str = Field(pattern=r"^[!-~]+$", max_length=8192, repr=False)
    session_grant_id: str
    audience_id: str
    expires_at: Annotated[datetime, AwareDatetime, AfterValidator(_plausible)]

    @model_validator(mode="after")
    def _check_that_a_refresh_can_name_it(self) -> Self:
        canonical.encode([self.session_grant_id, self.audience_id, getattr(self, "issuer_id", None)])
        return self

    @property
    def expiry(self) -> int:
        return from_datetime(self.expires_at)


class Dialect(_Model):
    """Switches for the points where Arkret's own implementations disagree."""

    set_event: Literal["wrapped", "bare"] = "wrapped"
    collection_title: Literal["sdk", "spec"] = "sdk"


class _Account(_Model):
    principal_id: DidCore
    station_id: DidCore


class Bundle(_Model):
    format: Literal["sendlater.holder/v1"] = Field(alias="schema")
    name: Annotated[str, AfterValidator(check_name)]
    station_url: Annotated[str, AfterValidator(station_base_url)]
    account_id: _Account
    did: str
    device_id: DeviceId
    device_key: Key
    dpop_key: Key
    account_secret: Key
    earlier_account_secrets: tuple[KeyText, ...] = Field((), repr=False)
    grant: Grant = Field(repr=False)
    timezone: str | None = None
    dialect: Dialect = Dialect()
    # Its presence is the holder's consent to sendlater joining their encrypted conversations.
    recovery_public_key: KeyText | None = None

    @model_validator(mode="after")
    def _check_that_the_parts_agree(self) -> Self:
        if ids.did_core_of(self.did) != self.account_id.principal_id:
            raise ValueError("its did is not that of account_id.principal_id")
        if self.device_key == self.dpop_key:
            raise ValueError("device_key and dpop_key must be different keys")
        if self.grant.audience_id != self.account_id.station_id:
            raise ValueError("its grant was issued for another Station than account_id.station_id")
        return self

    def to_bytes(self) -> bytes:
        # A release that does not know the member refuses a bundle that has it, even as null.
        absent = set() if self.recovery_public_key else {"recovery_public_key"}
        return self.model_dump_json(by_alias=True, exclude=absent).encode()

    def keeping_secrets_of(self, earlier: "Bundle") -> "Bundle":
        """Entries written before a rotation stay readable, even if the new bundle forgot their secret."""
        # An old bundle, added again, must not bring back a secret that a revoked device knows.
        is_old = (
            self.account_secret in earlier.earlier_account_secrets
            and self.grant.expiry < earlier.grant.expiry
        )
        current = earlier.account_secret if is_old else self.account_secret
        known = (*self.earlier_account_secrets, earlier.account_secret, *earlier.earlier_account_secrets)
        kept = tuple(secret for secret in dict.fromkeys(known) if secret != current)
        return self.model_copy(update={"account_secret": current, "earlier_account_secrets": kept})


def parse_bundle(data: bytes) -> Bundle:
    """Read a bundle as editors and shells save it: UTF-8, UTF-16 or UTF-32, with or without a BOM."""
    way_out = "get a fresh copy of the bundle"
    if len(data) > MAX_BUNDLE_BYTES:
        raise BadInput(
            f"The bundle is larger than {MAX_BUNDLE_BYTES // 1024} KiB, so it is not one", f"{way_out}"
        )
    try:
        return Bundle.model_validate_json(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError:
        raise BadInput("The bundle is not Unicode text", way_out) from None
    except ValidationError as error:
        raise BadInput(f"The bundle is not valid ({_first_fault(error)})", way_out) from None


def _first_fault(error: ValidationError) -> str:
    fault = Fault.of(error)
    where = ascii(".".join(fault.path)[:60])
    if fault.kind == "missing":
        return f"{where} is missing"
    if fault.kind == "extra_forbidden":
        return f"{where} is not a member of a bundle"
    return f"{where}: {fault.why}" if fault.path else fault.why
