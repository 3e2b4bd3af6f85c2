"""Which addresses sendlater will talk to.

What an operator types is trusted. Any other address must be public, so that nobody can aim the fleet's
requests at the network around it. `may_reach` is that rule.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import quote, urlsplit

from yarl import URL

ADDRESS_NOT_ALLOWED = "address_not_allowed"
ALLOW_IT = "if that is as it should be, add its network to SENDLATER_ALLOW_PRIVATE"

Networks = tuple[IPv4Network | IPv6Network, ...]
EVERY_NETWORK: Networks = (ip_network("0.0.0.0/0"), ip_network("::/0"))

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Older releases of Python take most of this block for public.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
_HOST_NAME = re.compile(r"([\w-]{1,63}\.)*(?!\d+\.?$)[\w-]{1,63}\.?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Untrusted:
    """Marks an address that the operator did not choose."""

    # If a Station named it, the IP address at which that Station answered.
    station_address: str | None = None


def named_by_station(url: URL, station: URL, station_address: str | None) -> Untrusted | None:
    """A Station's own host is as trusted as the Station.

    Another name for that host is known by the address that answered, since a Station controls its own DNS.
    """
    return None if url.raw_host == station.raw_host else Untrusted(station_address)


def may_reach(address: str, untrusted: Untrusted, allowed: Networks) -> bool:
    """Whether a connection may be made to this IP address. An IPv6 one that leads to IPv4 is judged as that."""
    if (ip := as_ip(address)) is None:
        return False
    if ip == as_ip(untrusted.station_address or "") or any(ip in network for network in allowed):
        return True
    if isinstance(ip, IPv4Address):
        return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS
    if inner := (IPv4Address(ip.packed[12:]) if ip in _NAT64 else ip.sixtofour):
        return may_reach(str(inner), Untrusted(), allowed)
    return ip.is_global and ip in _GLOBAL_UNICAST


def parse_networks(text: str) -> Networks:
    if text.lower() in ("true", "false"):
        return EVERY_NETWORK if text.lower() == "true" else ()
    try:
        return tuple(ip_network(part.strip()) for part in text.split(","))
    except ValueError:
        raise ValueError("write networks such as 10.1.0.0/16,127.0.0.1, or true for all") from None


def http_url(text: str) -> URL:
    try:
        url = URL(text)
        usable = url.scheme in ("http", "https") and bool(url.host) and url.port is not None
    except ValueError:
        usable = False
    if not usable or len(text) > 2048 or not text.isprintable() or " " in text:
        raise ValueError("it is not an http:// or https:// address")
    return url


def request_url(text: str) -> URL:
    """The address with its path and query as they were written, since a signed one may depend on every escape.

    This is stricter than `http_url`, by which stored addresses must go on opening.
    """
    url, parts = http_url(text), urlsplit(text)
    host = url.raw_host or ""
    if not (as_ip(host) or (len(host) <= 254 and _HOST_NAME.fullmatch(host))) or not url.port:
        raise ValueError("its host name or port is malformed")
    if ":" in (url.user or "") or max(f" {url.user}{url.password}") > "\xff":
        raise ValueError("its user or password cannot be sent as basic authentication")
    path, query = (
        quote(re.sub("%(?![0-9A-Fa-f]{2})", "%25", part), safe="%/?:@!$&'()*+,;=[]")
        for part in (parts.path, parts.query)
    )
    return URL.build(
        scheme=url.scheme, authority=url.raw_authority, path=path, query_string=query, encoded=True
    )


def station_base_url(text: str) -> str:
    """One spelling for each Station, with no trailing slash."""
    url = http_url(text)
    if url.user or url.password or url.query_string or url.fragment:
        raise ValueError("a Station's address has no user, query or fragment")
    return str(url).rstrip("/")


def is_private_in_transit(url: URL) -> bool:
    return url.scheme == "https" or is_loopback(url.host or "")


def is_loopback(host: str) -> bool:
    return host == "localhost" or ((ip := as_ip(host)) is not None and ip.is_loopback)


@lru_cache(maxsize=256)
def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    """Returns None for a name, and an IPv4 address for one that is only spelt as IPv6."""
    try:
        ip = ip_address(host)
    except ValueError:
        return None
    return (ip.ipv4_mapped or ip) if isinstance(ip, IPv6Address) else ip
