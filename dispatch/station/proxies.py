"""The proxy for each request, by `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`."""

import urllib.request
from contextlib import suppress
from ipaddress import ip_network

from yarl import URL

from dispatch.model.addresses import Networks, as_ip, http_url, is_loopback


class UnusableProxy(Exception):
    """The proxy is down, refuses, or is not one for HTTP. Going round it could break the operator's rules."""


class Proxies:
    def __init__(self) -> None:
        self._variables = urllib.request.getproxies_environment()
        self._direct_networks = _networks_in(self._variables.get("no", ""))

    def of(self, url: URL) -> URL | None:
        if (proxy := self._variables.get(url.scheme)) is None or self._is_direct(url):
            return None
        try:
            return http_url(proxy if "://" in proxy else f"http://{proxy}")
        except ValueError:
            raise UnusableProxy from None

    def _is_direct(self, url: URL) -> bool:
        """Loopback always is, since a proxy has another, and plain HTTP must not leave the machine."""
        host = url.raw_host or ""
        if is_loopback(host) or ((ip := as_ip(host)) and any(ip in each for each in self._direct_networks)):
            return True
        bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
        return bool(bypass(f"{host}:{url.port}", self._variables))


def _networks_in(no_proxy: str) -> Networks:
    networks = []
    for item in no_proxy.split(","):
        with suppress(ValueError):
            networks.append(ip_network(item.strip(), strict=False))
    return tuple(networks)
