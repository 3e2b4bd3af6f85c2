"""A holder's one channel, as it is configured and stored."""

import base64
import os
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from dispatch.model.addresses import Untrusted, http_url, station_base_url
from dispatch.model.bundle import DeviceId, DidCore, Key
from dispatch.model.validation import Fault

MOST_APPRISE_ADDRESSES = 20

_SECRET_PREFIX = "whsec_"


def new_webhook_secret() -> str:
    return _SECRET_PREFIX + base64.b64encode(os.urandom(32)).decode()


def webhook_key(secret: str) -> bytes:
    """Some receivers print their secrets without the padding."""
    spelled = secret.removeprefix(_SECRET_PREFIX).rstrip("=")
    return base64.b64decode(spelled + "=" * (-len(spelled) % 4), validate=True)


def check_webhook_secret(secret: str) -> str:
    try:
        size = len(webhook_key(secret))
    except ValueError:
        size = 0
    if not (secret.startswith(_SECRET_PREFIX) and 24 <= size <= 64):
        raise ValueError(f"a webhook secret is {_SECRET_PREFIX} followed by 24 to 64 bytes in base64")
    return secret


def check_webhook_url(url: str) -> str:
    http_url(url)
    return url


class _Channel(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    # True if anyone but the operator chose its addresses, such as a holder over HTTP.
    untrusted: bool = False

    @property
    def address_rule(self) -> Untrusted | None:
        return Untrusted() if self.untrusted else None


class WebhookChannel(_Channel):
    type: Literal["webhook"] = "webhook"
    # An address often holds a token of its own.
    url: Annotated[str, AfterValidator(check_webhook_url)] = Field(repr=False)
    secret: Annotated[str, AfterValidator(check_webhook_secret)] = Field(repr=False)
    # Whether a reminder's target and note go with it.
    reveal: bool = False


class PushChannel(_Channel):
    type: Literal["push"] = "push"
    gateway_url: Annotated[str, AfterValidator(station_base_url)]
    gateway_id: DidCore = Field(pattern=r"^[!-~]+$")
    service_id: DidCore = Field(pattern=r"^[!-~]+$")
    key_id: str = Field(pattern=r"^did:[a-z0-9]+:[A-Za-z0-9._:%/-]+#[A-Za-z0-9._:-]+$")
    key: Key
    target: str = Field(pattern=r"^ak:pseudonym:push:[A-Za-z0-9_-]{43}$", repr=False)
    devices: tuple[DeviceId, ...] = Field(min_length=1, max_length=100)
    reveal: Literal[False] = False


class AppriseChannel(_Channel):
    type: Literal["apprise"] = "apprise"
    urls: tuple[str, ...] = Field(min_length=1, max_length=MOST_APPRISE_ADDRESSES, repr=False)
    reveal: bool = False


Channel = WebhookChannel | PushChannel | AppriseChannel

CHANNEL: TypeAdapter[Channel] = TypeAdapter(Annotated[Channel, Field(discriminator="type")])


def read_channel(members: dict[str, Any], remedy: str) -> Channel:
    try:
        return CHANNEL.validate_python(members)
    except ValidationError as error:
        fault = Fault.of(error)
        raise fault.refusal(f"The {fault.path[1].replace('_', ' ')}", remedy) from None
