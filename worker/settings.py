"""Settings, from `SENDLATER_…` environment variables."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from dispatch.errors import BadInput
from dispatch.model.addresses import Networks, parse_networks
from dispatch.model.channels import WebhookChannel, check_webhook_secret, check_webhook_url
from dispatch.model.policy import Policy
from dispatch.model.validation import Fault
from dispatch.protocol.encoding import from_b64u
from dispatch.when.durations import parse_duration
from worker.local.files import read_text_file

PREFIX = "SENDLATER_"
SECRETS = ("broker_url", "database_url", "master_key", "webhook_secret", "webhook_url")
_LARGEST_SECRET_FILE = 64 * 1024
_DEFAULTS = Policy()


def _duration(shortest: str) -> BeforeValidator:
    def parse(value: str | int) -> int:
        try:
            duration = value if isinstance(value, int) else parse_duration(value)
        except BadInput:
            raise ValueError("write a duration such as 500ms, 30s, 24h or 7d") from None
        if duration < parse_duration(shortest):
            raise ValueError(f"it must be at least {shortest}")
        return duration

    return BeforeValidator(parse)


def parse_master_keys(text: str) -> tuple[bytes, ...]:
    try:
        return tuple(from_b64u(part.strip(), "a key", 32) for part in text.split(","))
    except ValueError:
        raise ValueError(
            "a key is 32 bytes of unpadded base64url, as 'sendlater keys generate' prints"
        ) from None


def parse_address(value: str | tuple[str, int]) -> tuple[str, int]:
    if not isinstance(value, str):
        return value
    host, colon, port = value.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
        raise ValueError("write HOST:PORT, such as 127.0.0.1:9464")
    return host.strip("[]") or "0.0.0.0", int(port)


def _broker_url(url: str) -> str:
    if not url.startswith(("redis://", "rediss://")):
        raise ValueError("write redis://HOST:PORT/0")
    return url


def _keys(value: str | tuple[bytes, ...]) -> tuple[bytes, ...]:
    return parse_master_keys(value) if isinstance(value, str) else value


def _networks(value: str | Networks) -> Networks:
    return parse_networks(value) if isinstance(value, str) else value


_LowerCase = BeforeValidator(lambda value: value and value.lower())


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Annotated[Path, AfterValidator(Path.expanduser)] = Field(
        default_factory=lambda: user_data_path("sendlater")
    )
    database_url: str | None = Field(None, repr=False)
    broker_url: Annotated[str, AfterValidator(_broker_url)] | None = Field(None, repr=False)
    master_key: Annotated[tuple[bytes, ...], NoDecode, BeforeValidator(_keys)] = Field((), repr=False)
    metrics_addr: Annotated[tuple[str, int], NoDecode, BeforeValidator(parse_address)] = ("127.0.0.1", 9464)
    http_addr: Annotated[tuple[str, int] | None, NoDecode, BeforeValidator(parse_address)] = None
    http_rate: Annotated[int, Field(ge=1)] = 20
    lease: Annotated[int, _duration("1s")] = _DEFAULTS.lease
    sync_interval: Annotated[int, _duration("100ms")] = _DEFAULTS.sync_interval
    max_late: Annotated[int, _duration("1s")] = _DEFAULTS.max_late
    retry_for: Annotated[int, _duration("1s")] = _DEFAULTS.retry_for
    retry_base: Annotated[int, _duration("1ms")] = _DEFAULTS.retry_base
    request_timeout: Annotated[int, _duration("100ms")] = _DEFAULTS.request_timeout
    keep_bodies: Annotated[int, _duration("1s")] = _DEFAULTS.keep_bodies
    keep_attempts: Annotated[int, _duration("1s")] = _DEFAULTS.keep_attempts
    webhook_url: Annotated[str, AfterValidator(check_webhook_url)] | None = Field(None, repr=False)
    webhook_secret: Annotated[str, AfterValidator(check_webhook_secret)] | None = Field(None, repr=False)
    relay_only: bool = False
    operator: Annotated[str, Field(max_length=64)] | None = None
    allow_http: bool = False
    allow_private: Annotated[Networks, NoDecode, BeforeValidator(_networks)] = ()
    log_format: Annotated[Literal["text", "json"] | None, _LowerCase] = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _LowerCase] = "info"

    @property
    def policy(self) -> Policy:
        return Policy(**{field.name: getattr(self, field.name) for field in fields(Policy)})

    @property
    def default_channel(self) -> WebhookChannel | None:
        if self.webhook_url is None or self.webhook_secret is None:
            return None
        return WebhookChannel(url=self.webhook_url, secret=self.webhook_secret)


def load_settings() -> Settings:
    from_files: dict[str, Any] = {
        name: secret for name in SECRETS if (secret := _read_secret_file(name)) is not None
    }
    try:
        settings = Settings(**from_files)
    except ValidationError as error:
        fault = Fault.of(error)
        raise fault.refusal(PREFIX + fault.path[0].upper()) from None
    if settings.webhook_url is not None:
        if settings.webhook_secret is None:
            raise BadInput(
                f"{PREFIX}WEBHOOK_URL needs {PREFIX}WEBHOOK_SECRET", "set it to the receiver's whsec_ secret"
            )
        settings.policy.check_address(settings.webhook_url, f"{PREFIX}WEBHOOK_URL")
    return settings


def _read_secret_file(name: str) -> str | None:
    variable = PREFIX + name.upper()
    if not (path := os.environ.get(f"{variable}_FILE")):
        return None
    if os.environ.get(variable):
        raise BadInput(f"{variable} and {variable}_FILE are both set", "keep one of them")
    return read_text_file(Path(path), _LARGEST_SECRET_FILE, f"{variable}_FILE").strip()
