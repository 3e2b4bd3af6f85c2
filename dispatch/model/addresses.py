"""Which addresses sendlater will talk to."""

import ipaddress
from functools import lru_cache

from yarl import URL


def http_url(text: str) -> URL:
    try:
        url = URL(text)
        usable = url.scheme in ("http", "https") and bool(url.host) and url.port is not None
    except ValueError:
        usable = False
    if not usable or len(text) > 2048 or not text.isprintable() or " " in text:
        raise ValueError("it is not an http:// or https:// address")
    return url


def station_base_url(text: str) -> str:
    """One spelling for each Station, with no trailing slash."""
    url = http_url(text)
    if url.user or url.password or url.query_string or url.fragment:
        raise ValueError("a Station's address has no user, query or fragment")
    return str(url).rstrip("/")


def is_private_in_transit(url: URL) -> bool:
    return url.scheme == "https" or _is_loopback(url.host or "")


@lru_cache(maxsize=256)
def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
