"""Which Chromium to start, with which switches, and behind which of the user's proxies."""

import shutil
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

from sitecrawl.errors import FetchError
from sitecrawl.fetch.browser.proxy import LOOPBACK

HOW_TO_INSTALL = (
    "install Chromium (apt install chromium, or playwright install chromium), or set browser_path"
)
NAMES = (
    "chromium",
    "google-chrome-stable",
    "google-chrome",
    "chromium-browser",
    "chrome",
    "microsoft-edge",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
SWITCHES = (
    # Pages leave names to the proxy. This stops what Chromium would fetch for itself.
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
    # UDP would go round the proxy. Chrome and its headless shell spell the WebRTC switch differently.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu",
    "--js-flags=--max-old-space-size=1024",
)


def launch_options(own: Mapping[str, Any], browser_path: Path | None) -> dict[str, Any]:
    """Complete the user's PLAYWRIGHT_LAUNCH_OPTIONS. Without an executable, Playwright tries its own."""
    options = {"handle_sigint": False, **own}  # on Ctrl-C the crawler closes the browser, in good order
    options["args"] = [*SWITCHES, *(each for each in own.get("args", ()) if "proxy-server" not in each)]
    options["proxy"] = {"server": "http://nowhere.invalid"}  # for Chromium's own traffic; pages get ours
    if named := browser_path or own.get("executable_path"):
        if not (found := shutil.which(Path(named).expanduser())):
            raise FetchError("no_browser", f"{named} is not an executable file: {HOW_TO_INSTALL}")
        options["executable_path"] = found
    elif not own.get("channel"):
        options["executable_path"] = next(filter(None, map(shutil.which, NAMES)), None)
    return options


class Upstream:
    """The user's own proxy: one in Playwright's form, or else those of the environment."""

    def __init__(self, proxy: Mapping[str, str] | None, use_environment: bool) -> None:
        self._urls = getproxies() if use_environment else {}
        self._bypass: list[str] | None = None
        if proxy:
            scheme, _, address = proxy["server"].rpartition("://")
            login = ":".join(quote(proxy.get(part) or "", safe="") for part in ("username", "password"))
            url = f"{scheme or 'http'}://{'' if login == ':' else f'{login}@'}{address}"
            self._urls = {"http": url, "https": url}
            self._bypass = [name.strip() for name in (proxy.get("bypass") or "").split(",")]
        if any(self._urls.get(scheme, "").startswith("socks") for scheme in ("http", "https")):
            raise FetchError("render_failed", "the browser can use an HTTP proxy, but not a SOCKS proxy")

    def __call__(self, scheme: str, hostname: str) -> str | None:
        if not (url := self._urls.get(scheme)) or self._is_bypassed(hostname):
            return None
        return url if "://" in url else f"http://{url}"

    def _is_bypassed(self, hostname: str) -> bool:
        if self._bypass is None:
            return bool(proxy_bypass(hostname))
        return any(fnmatch(hostname, f"*{name}" if name.startswith(".") else name) for name in self._bypass)
