"""Which proxy the environment names for a URL, read as curl reads it."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from sitecrawl.errors import UsageError


class Proxies:
    def __init__(self) -> None:
        self._named = getproxies()

    def __bool__(self) -> bool:
        return not self._named.keys().isdisjoint(("http", "https", "all"))

    def __call__(self, scheme: str, hostname: str) -> str | None:
        """Raises UsageError for a proxy that cannot be used, since going round it might not be safe."""
        kind = scheme if scheme in self._named else "all"
        if not (proxy := self._named.get(kind, "").strip()) or self._is_exempt(hostname):
            return None
        url = proxy if "://" in proxy else f"http://{proxy}"
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return f"{parts.scheme}://{parts.netloc}"
        # The value is not quoted, as it may hold a password.
        raise UsageError(f"{kind}_proxy: must be an http or https proxy, such as http://HOST:PORT, not SOCKS")

    def _is_exempt(self, hostname: str) -> bool:
        """Python knows the names in no_proxy, but not its ranges of addresses."""
        for entry in self._named.get("no", "").split(","):
            with suppress(ValueError):
                if ip_address(hostname.strip("[]")) in ip_network(entry.strip(), strict=False):
                    return True
        return bool(proxy_bypass(hostname))
