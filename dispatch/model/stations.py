"""What a Station says about itself. The identity is recorded when its first holder is added."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import inf

from dispatch.model.addresses import http_url, station_base_url
from dispatch.model.policy import LONGEST_NAMED_WAIT
from dispatch.protocol.canonical import JsonObject
from dispatch.protocol.errors import ProtocolError
from dispatch.protocol.ids import check_did_core
from dispatch.when.durations import MINUTE

# This is beyond any real rate limit, and small enough for floats and bigints.
_LARGEST_LIMIT = 10**9


@dataclass(frozen=True, slots=True)
class StationIdentity:
    url: str
    service_id: str
    trust_domain: str
    gate_url: str
    login_methods: str


@dataclass(frozen=True, slots=True)
class RateLimit:
    requests: int
    window: int

    @property
    def per_minute(self) -> int:
        return self.requests * MINUTE // self.window


@dataclass(frozen=True, slots=True, kw_only=True)
class StationView:
    """A Station as an operator sees it."""

    id: int
    url: str
    active_holders: int
    paused_holders: int = 0
    down_since: int | None = None
    down_reason: str | None = None
    # Since when an operator's pause holds it, be that its own or the fleet's.
    paused_since: int | None = None
    # Active holders' messages and pins that are past their due time.
    overdue: int = 0
    oldest_due_at: int | None = None
    limit: RateLimit | None = None
    is_learnt: bool = False
    held_until: int = 0
    clock_skew: int = 0
    # From its ledger: recent requests by instant, and since when background work has had no room.
    spending: Mapping[int, int] = field(default_factory=dict, repr=False)
    shut_out_since: int | None = field(default=None, repr=False)

    @property
    def is_up(self) -> bool:
        return self.down_since is None

    @property
    def behind_since(self) -> int | None:
        """What a pause holds is not late, since its waiting is intended."""
        return self.oldest_due_at if self.paused_since is None else None

    def urgency(self) -> tuple[bool, float, int, str]:
        """Sorts those that are down first, then the longest overdue, then the largest."""
        behind_since = inf if self.behind_since is None else self.behind_since
        return self.is_up, behind_since, -self.active_holders, self.url


@dataclass(frozen=True, slots=True)
class Description:
    identity: StationIdentity
    rate_limit: RateLimit | None


def parse_description(document: JsonObject, url: str) -> Description:
    try:
        return Description(_identity(document, url), _rate_limit(document))
    except ProtocolError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ProtocolError("its description is malformed", "not_a_station") from None


def authentication_of(document: JsonObject) -> JsonObject:
    metadata: JsonObject = document.get("auth_metadata") or document["authentication_metadata"]
    return metadata


def _identity(document: JsonObject, url: str) -> StationIdentity:
    if document.get("service_kind") != "station":
        raise ProtocolError("it does not describe itself as a Station", "not_a_station")
    if document["protocol_version"] != "1.0":
        raise ProtocolError("it does not speak Arkret 1.0", "unsupported_protocol_version")
    bindings = [binding for binding in document["transport_bindings"] if binding["kind"] == "http_json"]
    if url not in (station_base_url(binding["base_url"]) for binding in bindings):
        raise ProtocolError("it gives another address as its own", "station_url_mismatch")
    auth = authentication_of(document)
    authority = auth["account_authority"]
    gate_url = station_base_url(authority["gate_account_base_url"])
    if http_url(gate_url).origin() != http_url(authority["origin"]).origin():
        raise ProtocolError("its login gate is not on its Account Authority", "gate_origin_mismatch")
    methods = ",".join(sorted(method["method"] for method in auth.get("methods", [])))
    # Both are stored, and PostgreSQL takes neither NUL nor a lone surrogate.
    if not (document["trust_domain"] + methods).isprintable():
        raise ValueError
    return StationIdentity(
        url, check_did_core(document["service_id"]), document["trust_domain"], gate_url, methods
    )


def _rate_limit(document: JsonObject) -> RateLimit | None:
    """The tightest limit on a holder's calls. Describe and the login gate are counted apart.

    A Station's entry for `*` is for the paths that no other entry names.
    """
    limits: list[RateLimit] = []
    catch_alls: list[RateLimit] = []
    for entry in (document.get("rate_limit_policy") or {}).get("entries", []):
        requests = entry.get("max_requests", entry.get("max_request_count"))
        seconds, endpoint = entry.get("window_seconds"), entry.get("endpoint") or "*"
        applies = fnmatchcase("/_arkret/self/events", endpoint) and "operation_id" not in entry
        if applies and type(requests) is int and type(seconds) is int and requests > 0 and seconds > 0:
            # A full window is a wait that the Station names. If a longer one is meant, a 429 says so.
            limit = RateLimit(min(requests, _LARGEST_LIMIT), min(seconds * 1000, LONGEST_NAMED_WAIT))
            (catch_alls if entry.get("endpoint") == "*" else limits).append(limit)
    return min(limits or catch_alls, key=lambda limit: limit.requests / limit.window, default=None)
