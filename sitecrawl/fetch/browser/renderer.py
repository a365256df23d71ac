"""Renders pages: a few at a time, each within its deadline, in a browser that is replaced when it dies."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, cast

from playwright.async_api import Page
from playwright.async_api import TimeoutError as PlaywrightTimeoutError
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.utils.misc import load_object

from sitecrawl import urls
from sitecrawl.convert import Extraction
from sitecrawl.convert.html import extract
from sitecrawl.errors import FetchError, StoppedError
from sitecrawl.fetch.browser.chromium import (
    ANSWER_SECONDS,
    START_SECONDS,
    Chromium,
    NoSandboxError,
    first_line,
)
from sitecrawl.fetch.browser.tab import NAVIGATING, POLL, Tab
from sitecrawl.fetch.cookies import Cookie
from sitecrawl.fetch.downloads import RequestKind
from sitecrawl.fetch.policy import Policy
from sitecrawl.outcomes import Reason

CookiesFor = Callable[[Request], list[Cookie]]
TakeTurn = Callable[[], Awaitable[None]]

logger = logging.getLogger(__name__)

OPEN_PAGES = 4  # each may take a core and a gigabyte
ATTEMPTS = 2  # to render a page, and to start the browser
BROWSERS_OWN_HEADERS = {"accept", "accept-encoding", "cookie", "proxy-authorization", "user-agent"}
SPENT_HEADERS = {"content-encoding", "content-length", "location", "set-cookie"}


class Renderer:
    def __init__(self, crawler: Crawler, policy: Policy, cookies_for: CookiesFor) -> None:
        self._crawler = crawler
        self._policy = policy
        self._options = policy.options
        self._cookies_for = cookies_for
        open_pages = crawler.settings.getint("PLAYWRIGHT_MAX_PAGES_PER_CONTEXT") or OPEN_PAGES
        self._slots = asyncio.Semaphore(open_pages)
        self._lock = asyncio.Lock()
        self._chromium: Chromium | None = None
        self._failed_starts = 0
        self._is_sandboxed = True  # until the system turns out to have no sandbox
        self._unavailable: FetchError | None = None

    def _check(self) -> None:
        """Raise at once if there is no browser to be had."""
        if self._policy.pacer.is_stopping():
            raise StoppedError
        if self._unavailable:
            raise FetchError(self._unavailable.reason, str(self._unavailable))

    async def render(self, request: Request) -> Response:
        async with self._slots:
            for _ in range(ATTEMPTS):
                chromium = await self._running(request)
                try:
                    return await self._attempt(chromium, request)
                except FetchError:
                    raise
                except Exception as error:  # a dead driver raises no error class of Playwright's
                    cause = first_line(error)
                    if not await chromium.is_alive():
                        await self._discard(chromium)
            self._check()
            raise FetchError(Reason.RENDER_FAILED, cause)

    async def close(self) -> None:
        async with self._lock:
            if chromium := self._chromium:
                self._chromium = None
                await chromium.stop()

    async def _running(self, request: Request) -> Chromium:
        async with self._lock:
            self._check()
            while self._chromium is None:
                try:
                    chromium = Chromium(self._crawler, self._policy, request, is_sandboxed=self._is_sandboxed)
                    await chromium.start()
                    self._chromium, self._failed_starts = chromium, 0
                except NoSandboxError as error:
                    logger.warning("%s", error)
                    self._is_sandboxed = False
                except FetchError as error:
                    self._failed_starts += 1
                    if error.reason == Reason.NO_BROWSER or self._failed_starts >= ATTEMPTS:
                        self._unavailable = error
                    self._check()
            return self._chromium

    async def _discard(self, chromium: Chromium) -> None:
        async with self._lock:
            if chromium is not self._chromium:
                return
            self._chromium = None
            await chromium.stop()
            if not chromium.config.restart_disconnected_browser:
                self._unavailable = FetchError(Reason.RENDER_FAILED, "the browser has stopped")
            elif not self._policy.pacer.is_stopping():
                logger.warning("The browser stopped answering, so a new one is started")

    async def _attempt(self, chromium: Chromium, request: Request) -> Response:
        headers = cast("dict[str, str]", request.headers.to_unicode_dict())
        own_headers = {name: headers[name] for name in headers if name.lower() not in BROWSERS_OWN_HEADERS}
        tab = Tab(urls.normalize(request.url), own_headers, self._options.max_page_bytes)
        pacer, host = self._policy.pacer, urls.host(tab.start_url)
        async with AsyncExitStack() as held:
            # The tab opens before it takes its turn, or all that waited for the browser would start together.
            take_turn = partial(held.enter_async_context, pacer.turn(host, RequestKind.PAGE, request.meta))
            context = held.enter_context(chromium.context_for(request))
            html = await self._in_tab(chromium, request, context, tab, take_turn)
            kept = Headers([(name, value) for name, value in tab.headers if name not in SPENT_HEADERS])
            await pacer.observe(host, RequestKind.PAGE, tab.status, kept.get("Retry-After"))
        request.meta["render_missed"] = tab.traffic.missed
        request.meta["render_refused"] = any(map(self._policy.login.reaches, tab.traffic.refused))
        request.meta["render_awaited"] = tab.awaited
        request.meta["render_outage"] = next(map(str, tab.traffic.outages.values()), "")
        request.meta["render_lacks"] = tab.lacks
        kept["Content-Type"] = "text/html; charset=utf-8"  # whatever a <meta> tag still says
        return HtmlResponse(tab.url, tab.status, kept, html.encode(), ["playwright"], encoding="utf-8")

    async def _in_tab(
        self, chromium: Chromium, request: Request, context: dict[str, Any], tab: Tab, take_turn: TakeTurn
    ) -> str:
        in_context = request.replace(meta=request.meta | context)
        loading = asyncio.create_task(self._load(chromium, in_context, tab, take_turn))
        keeps_page = False
        try:
            html = await self._supervise(loading, tab)
            assert tab.page
            async with asyncio.timeout(ANSWER_SECONDS):
                request.meta["browser_cookies"] = await chromium.take_out_cookies(tab.page, tab.start_cookies)
            if keeps_page := bool(request.meta.get("playwright_include_page")):
                request.meta["playwright_page"] = tab.page
            return html
        finally:
            loading.cancel()
            await asyncio.gather(loading, return_exceptions=True)
            if not keeps_page and not await _close(tab):
                await self._discard(chromium)

    async def _supervise(self, loading: asyncio.Task[str], tab: Tab) -> str:
        """Wait from outside: a page in an endless loop answers nothing."""
        began = time.monotonic()
        while not (loading.done() or tab.error):
            await asyncio.wait([loading], timeout=POLL)
            self._check()
            if not tab.is_open and time.monotonic() - began > START_SECONDS:
                raise TimeoutError("the browser opened no page")
            if tab.started_at and time.monotonic() - tab.started_at > self._options.fetch_timeout_seconds:
                tab.fail(FetchError(Reason.TIMEOUT, "not rendered within fetch_timeout_seconds"))
        if tab.error:
            raise tab.error
        return loading.result()

    async def _load(self, chromium: Chromium, request: Request, tab: Tab, take_turn: TakeTurn) -> str:
        async def prepare(page: Page, _: Request) -> None:
            try:
                await chromium.attach(page, tab)
                tab.start_cookies = await chromium.hand_in_cookies(page, self._cookies_for(request))
                if callback := request.meta.get("playwright_page_init_callback"):
                    await load_object(callback)(page, request)
                tab.is_open = True
                await take_turn()
            except Exception as error:  # scrapy-playwright would log it, and go on without the gate
                tab.fail(error)
                await asyncio.Future()
            tab.started_at = time.monotonic()

        goto = {"wait_until": "commit", "timeout": chromium.config.navigation_timeout_ms or 0}
        meta = request.meta | {
            "playwright_include_page": True,
            "playwright_page_init_callback": prepare,
            "playwright_page_goto_kwargs": goto | request.meta.get("playwright_page_goto_kwargs", {}),
        }
        try:
            await chromium.download_request(request.replace(meta=meta, headers={}))
        except PlaywrightTimeoutError as error:
            raise FetchError(Reason.TIMEOUT, first_line(error)) from None
        except Exception as error:
            # Neither a script that navigates at once nor an error status is the browser's failure.
            if not (tab.status >= 300 or (tab.status and NAVIGATING.search(first_line(error)))):
                raise
        seconds = self._options.fetch_timeout_seconds
        time_to_read = min(2, seconds / 4)  # a restless page is read before its deadline, and so is not lost
        return await tab.content(self._convert, (tab.started_at or 0) + seconds - time_to_read)

    def _convert(self, html: str, url: str) -> Extraction:
        keep, remove = self._options.keep_selectors, self._options.remove_selectors
        return extract(html, url, keep=keep, remove=remove)


async def _close(tab: Tab) -> bool:
    """Close the tab's page, and return whether the browser did so."""
    with suppress(Exception):
        if tab.page:
            await asyncio.wait_for(tab.page.close(), ANSWER_SECONDS)
            return True
    return False
