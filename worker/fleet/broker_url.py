"""The one reading of SENDLATER_BROKER_URL. Celery and the health check are both given its result."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, DirectoryPath, Field, FilePath, ValidationError

from dispatch.errors import BadInput, refusing
from dispatch.model.validation import Fault

_NOT_VALID = "SENDLATER_BROKER_URL is not valid"
_FORM = "write one server as redis://:PASSWORD@HOST:PORT/0, with the password percent-encoded"

_Seconds = Annotated[float, Field(gt=0, le=3600)]
_Requirement = Annotated[
    Literal["none", "optional", "required"], BeforeValidator(lambda text: text.lower().removeprefix("cert_"))
]


class _Options(BaseModel):
    """What may follow the URL's '?', under redis-py's names."""

    model_config = ConfigDict(extra="forbid")

    db: int = Field(0, ge=0)
    username: str | None = None
    password: str | None = None
    client_name: str | None = None
    socket_connect_timeout: _Seconds = 3
    socket_timeout: _Seconds = 3
    socket_keepalive: bool = True
    # Many hosts put this in their URLs. A tick is never tried twice, since the next one is as good.
    retry_on_timeout: bool = Field(False, exclude=True)
    # Socket timeouts do not cover the consumer's poll. A poll that is this many seconds overdue is given up.
    health_check_interval: int = Field(2, ge=1, le=3600)
    # Both are spelt out, since Celery's own default is to verify nothing.
    ssl_cert_reqs: _Requirement = "required"
    ssl_check_hostname: bool = True
    ssl_ca_certs: FilePath | None = None
    ssl_ca_path: DirectoryPath | None = None
    ssl_ca_data: str | None = None
    ssl_certfile: FilePath | None = None
    ssl_keyfile: FilePath | None = None
    ssl_password: str | None = None
    ssl_ciphers: str | None = None


@dataclass(frozen=True, slots=True)
class Broker:
    host: str
    port: int
    db: int
    username: str | None
    password: str | None = field(repr=False)
    socket_options: dict[str, Any]
    # Empty without TLS.
    tls_options: dict[str, Any] = field(repr=False)

    @property
    def url(self) -> str:
        """It has no options, and nothing that two parsers could read differently."""
        login = ":".join(quote(part or "", safe="") for part in (self.username, self.password))
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'rediss' if self.tls_options else 'redis'}://{login}@{host}:{self.port}/{self.db}"

    @property
    def unverified_by(self) -> str | None:
        """The option, if any, that lets another server pass for this one over TLS."""
        if self.tls_options.get("ssl_cert_reqs") == "none":
            return "ssl_cert_reqs"
        return "ssl_check_hostname" if self.tls_options.get("ssl_check_hostname") is False else None


def parse_broker_url(text: str) -> Broker:
    with refusing(ValueError, _NOT_VALID, _FORM):
        url = urlsplit(text)
        port, query = url.port or 6379, dict(parse_qsl(url.query, strict_parsing=True))
        # An '@' after the host is the end of a password in which something was not escaped.
        if "@" in url.path + url.fragment or ";" in url.path + (url.hostname or ""):
            raise ValueError
    written = {"db": url.path.strip("/"), "username": url.username, "password": url.password}
    try:
        options = _Options.model_validate({name: unquote(v) for name, v in written.items() if v} | query)
    except ValidationError as error:
        raise _refusal(Fault.of(error), may_quote="@" not in url.query) from None
    if url.scheme != "rediss" and any(name.startswith("ssl_") for name in query):
        raise BadInput(f"{_NOT_VALID} (it has TLS options, but no TLS)", "begin it with rediss://")
    given = options.model_dump(mode="json", exclude_none=True, exclude={"db", "username", "password"})
    tls = {name: given.pop(name) for name in list(given) if name.startswith("ssl_")}
    host = url.hostname or "localhost"
    return Broker(
        host,
        port,
        options.db,
        options.username,
        options.password,
        given,
        tls if url.scheme == "rediss" else {},
    )


def _refusal(fault: Fault, may_quote: bool) -> BadInput:
    if fault.kind != "extra_forbidden":
        return BadInput(f"{_NOT_VALID} ({fault.path[0]}: {fault.why})", "correct that part")
    if not may_quote:
        return BadInput(_NOT_VALID, _FORM)
    return BadInput(f"{_NOT_VALID} (it has the unknown option {fault.path[0][:40]!r})", "leave that out")
