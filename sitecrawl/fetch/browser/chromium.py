"""scrapy-playwright's handler for the life of one browser, behind the filtering proxy and the gate.

This is the one module that builds on private parts of scrapy-playwright, which is pinned to match.
"""

import asyncio
import logging
import os
import re
import shutil
import sys
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from math import inf
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, BrowserContext, Page
from playwright.async_api import Error as PlaywrightError
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy_playwright.handler import (  # type: ignore[import-untyped]
    BrowserContextWrapper,
    ScrapyPlaywrightDownloadHandler,
)

from sitecrawl import urls
from sitecrawl.errors import FetchError
from sitecrawl.fetch.browser.gate import Gate
from sitecrawl.fetch.browser.proxy import LOOPBACK, FilteringProxy, Upstream
from sitecrawl.fetch.browser.tab import Tab
from sitecrawl.fetch.cookies import Cookie
from sitecrawl.fetch.downloads import RequestKind, download
from sitecrawl.fetch.policy import Policy
from sitecrawl.outcomes import Reason

logger = logging.getLogger(__name__)

START_SECONDS = 60  # a first start on a busy machine is slow
ANSWER_SECONDS = 10  # a browser that takes longer to close a page, or to list its cookies, is replaced
HOW_TO_INSTALL = (
    "install Chromium (apt install chromium, or playwright install chromium), or set browser_path"
)
NO_SANDBOX = re.compile("sandboxing failed|SUID sandbox|move to new namespace")
HOW_TO_SANDBOX = "allow it user namespaces, or install its helper (apt install chromium-sandbox)"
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
    "--js-flags=--max-old-space-size=1024",  # megabytes, so that one page cannot take the machine's memory
)


class NoSandboxError(Exception):
    """The system gives Chromium no sandbox, as in most containers. The user has not insisted on one."""


def launch_options(own: Mapping[str, Any], browser_path: Path | None) -> dict[str, Any]:
    """Complete the user's PLAYWRIGHT_LAUNCH_OPTIONS. Without an executable, Playwright tries its own."""
    options = {"handle_sigint": False, **own}  # on Ctrl-C the crawler closes the browser, in good order
    options["args"] = [*SWITCHES, *(each for each in own.get("args", ()) if "proxy-server" not in each)]
    options["proxy"] = {"server": "http://nowhere.invalid"}  # for Chromium's own traffic; pages get ours
    if named := browser_path or own.get("executable_path"):
        if not (found := shutil.which(Path(named).expanduser())):
            raise FetchError(Reason.NO_BROWSER, f"{named} is not an executable file: {HOW_TO_INSTALL}")
        options["executable_path"] = found
    elif not own.get("channel"):
        options["executable_path"] = next(filter(None, map(shutil.which, NAMES)), None)
    return options


class Chromium(ScrapyPlaywrightDownloadHandler):  # type: ignore[misc]
    def __init__(self, crawler: Crawler, policy: Policy, first: Request, *, is_sandboxed: bool) -> None:
        if sys.platform == "win32":  # Scrapy's event loop cannot start a process there
            raise FetchError(Reason.NO_BROWSER, "pages cannot be rendered on Windows: run sitecrawl in WSL")
        if not crawler.settings.getbool("TWISTED_REACTOR_ENABLED"):
            raise FetchError(Reason.NO_BROWSER, "rendering needs TWISTED_REACTOR_ENABLED: leave it on")
        super().__init__(crawler)
        if self.config.max_contexts:  # a tab would wait for ever, as our contexts stay open
            del self.context_semaphore
        config, settings = self.config, crawler.settings
        if config.browser_type_name != "chromium":
            raise FetchError(Reason.NO_BROWSER, "PLAYWRIGHT_BROWSER_TYPE must be chromium")
        self._context_defaults: dict[str, Any] = {
            "user_agent": policy.options.user_agent,
            "ignore_https_errors": not settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"),
            "accept_downloads": False,
            "service_workers": "block",
        }
        self._default_options = config.startup_context_kwargs.get("default", {})
        self._proxy: FilteringProxy | None = None  # a remote browser cannot have one
        self._guarded: set[Browser] = set()
        self._gate_lock = asyncio.Lock()
        self._insists_on_sandbox = config.launch_options.get("chromium_sandbox")
        if not (config.cdp_url or config.connect_url):
            upstream = Upstream(self._own_proxy(first), settings.getbool("HTTPPROXY_ENABLED"))
            self._proxy = FilteringProxy(policy.addresses, upstream)
            config.launch_options = launch_options(config.launch_options, policy.options.browser_path)
            # Playwright's default is no sandbox. Chromium refuses to give root one.
            config.launch_options.setdefault("chromium_sandbox", is_sandboxed and os.geteuid() != 0)
        if "PLAYWRIGHT_PROCESS_REQUEST_HEADERS" not in settings:
            self.process_request_headers = None
        config.target_closed_max_retries = 0  # the renderer retries, with a new browser if need be
        self._gate = Gate(policy, self._proxy, partial(download, crawler))
        self._busy_contexts: set[str] = set()

    async def start(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                if self._proxy:
                    self._context_defaults["proxy"] = {"server": await self._proxy.start()}
                await self._launch()
                if "default" not in self.context_wrappers:
                    await self._create_browser_context("default", None)
        except Exception as error:
            await self.stop()
            if "Executable doesn't exist" in str(error) or "is not found at" in str(error):
                raise FetchError(Reason.NO_BROWSER, f"it needs a browser: {HOW_TO_INSTALL}") from None
            name = self.config.launch_options.get("executable_path") or "the browser"
            logger.debug("%s did not start: %s", name, error)
            cause = first_line(error)
            if self.config.launch_options.get("chromium_sandbox") and NO_SANDBOX.search(str(error)):
                cause = f"this system gives it no sandbox: {HOW_TO_SANDBOX}"
                if not self._insists_on_sandbox:
                    raise NoSandboxError(f"Pages' scripts run unconfined in {name}, as {cause}") from None
            raise FetchError(Reason.RENDER_FAILED, f"{name} did not start: {cause}") from None

    async def stop(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self.close(), ANSWER_SECONDS)
        with suppress(Exception):  # stopping the driver also ends the browser, even a hung one
            await self.browser_provider.close()
        if self._proxy:
            await self._proxy.close()

    async def is_alive(self) -> bool:
        with suppress(Exception):
            async with asyncio.timeout(ANSWER_SECONDS):
                await self.context_wrappers["default"].context.cookies()
                return True
        return False

    @contextmanager
    def context_for(self, request: Request) -> Iterator[dict[str, Any]]:
        """The meta that gives a page a context to itself. Later pages reuse the context, and so its cache.

        It is empty for a subclass's own request, and with a user's profile, which can have only one context.
        """
        is_page = request.meta.get("kind") == RequestKind.PAGE and "playwright_context" not in request.meta
        if not is_page or self._default_options.get("user_data_dir"):
            yield {}
            return
        name = next(name for number in count() if (name := f"page-{number}") not in self._busy_contexts)
        self._busy_contexts.add(name)
        try:
            yield {"playwright_context": name, "playwright_context_kwargs": self._default_options}
        finally:
            self._busy_contexts.remove(name)

    async def hand_in_cookies(self, page: Page, cookies: list[Cookie]) -> list[Cookie]:
        """Return all that the page starts with."""
        if self._has_own_context(page):
            await page.context.clear_cookies()
            cookies = [*await cookies_of(self.context_wrappers["default"].context), *cookies]
        await add_cookies(page.context, cookies)
        return await cookies_of(page.context)

    async def take_out_cookies(self, page: Page, at_start: list[Cookie]) -> list[Cookie]:
        """Return those that the page has set. Any that renew the default context's are copied there."""
        before = {cookie.key: cookie.value for cookie in at_start}
        cookies = [each for each in await cookies_of(page.context) if before.get(each.key) != each.value]
        if cookies and self._has_own_context(page):
            default = self.context_wrappers["default"].context
            shared = {cookie.key for cookie in await cookies_of(default)}
            await add_cookies(default, (cookie for cookie in cookies if cookie.key in shared))
        return cookies

    def _has_own_context(self, page: Page) -> bool:
        wrappers = (self.context_wrappers.get(name) for name in self._busy_contexts)
        return any(wrapper and wrapper.context is page.context for wrapper in wrappers)

    async def attach(self, page: Page, tab: Tab) -> None:
        await tab.watch(page)
        session = await page.context.new_cdp_session(page)
        if self._has_own_context(page) and "storage_state" not in self._default_options:
            # Apps keep their language here as often as in a cookie.
            storage = {"origin": urls.origin(tab.start_url), "storageTypes": "local_storage,indexeddb"}
            await session.send("Storage.clearDataForOrigin", storage)
        frame_id = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        self._gate.tabs[frame_id] = tab
        page.on("close", lambda _: self._gate.forget(frame_id))
        if not self._proxy:  # a remote browser may have other users
            await self._gate.guard(session)
        if not (self.abort_request or self.process_request_headers):
            await page.unroute("**")  # with the cache back on, a site's scripts are downloaded once

    async def _create_browser_context(
        self, name: str, context_kwargs: dict[str, Any] | None, spider: Spider | None = None
    ) -> BrowserContextWrapper:
        options = self._context_defaults | (context_kwargs or {})
        if options.get("user_data_dir"):  # such a context is a browser of its own
            launch = self.config.launch_options
            options = launch | options | {"args": [*launch.get("args", ()), *options.get("args", ())]}
        if self._proxy:
            options["proxy"] = self._context_defaults["proxy"]
        wrapper = await super()._create_browser_context(name, options, spider)
        async with self._gate_lock:
            if self._proxy and (browser := wrapper.context.browser) and browser not in self._guarded:
                # A session with the whole browser also sees the requests of pop-ups, frames and workers.
                await self._gate.guard(await browser.new_browser_cdp_session())
                self._guarded.add(browser)
        return wrapper

    async def _browser_disconnected_callback(self) -> None:
        """Leave the browser dead. The renderer replaces it together with the driver."""

    def _own_proxy(self, request: Request) -> dict[str, str] | None:
        """The proxy of the user's Playwright settings, or else the one that their code gave the request."""
        launch = self.config.launch_options
        if proxy := self._default_options.get("proxy") or launch.get("proxy"):
            return dict(proxy)
        for switch in launch.get("args", ()):
            if switch.startswith("--proxy-server="):
                return {"server": switch.partition("=")[2]}
        if not request.meta.get("proxy") or request.meta.get("_scheme_proxy"):  # from the environment
            return None
        login = b64decode((request.headers.get("Proxy-Authorization") or b"").removeprefix(b"Basic "))
        username, _, password = login.decode("latin-1").partition(":")
        return {"server": request.meta["proxy"], "username": username, "password": password}


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


async def cookies_of(context: BrowserContext) -> list[Cookie]:
    return [
        Cookie(
            each["name"],
            each["value"],
            each["domain"],
            each["path"],
            each["expires"] if each["expires"] > 0 else inf,
            each["secure"],
            each["httpOnly"],
        )
        for each in await context.cookies()
    ]


async def add_cookies(context: BrowserContext, cookies: Iterable[Cookie]) -> None:
    for cookie in cookies:  # one by one, as Chromium refuses all for one that it dislikes
        fields: Any = {name: getattr(cookie, name) for name in ("name", "value", "domain", "path", "secure")}
        with suppress(PlaywrightError):
            await context.add_cookies([fields | {"httpOnly": cookie.http_only}])
