"""One page in the browser, and the decision that its content has arrived."""

import asyncio
import re
import time
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Page, Request, Response

from sitecrawl.errors import FetchError
from sitecrawl.fetch.cookies import Cookie
from sitecrawl.outcomes import Reason

Identity = tuple[str, bytes | None]

PROBE = files("sitecrawl.fetch.browser").joinpath("probe.js").read_text()
AWAITED_TYPES = {"document", "script", "stylesheet", "xhr", "fetch"}
CACHE_BUSTER = re.compile(r"\b0\.\d{6,}|\b1\d{12}\b")  # Math.random() and Date.now()
NAVIGATING = re.compile(r"navigat|context was destroyed|find context", re.IGNORECASE)
ABORTED = "net::ERR_ABORTED"  # by the page itself, or by our rules
MOST_TEXT_OF_A_SHELL = 20_000  # characters; a page with more is not converted just to see if it is empty

# In seconds. A page is unfinished while it is an empty shell or shows a spinner.
POLL = 0.1
QUIET, QUIET_IF_UNFINISHED = 0.25, 3.0  # with nothing under way, the page is done after this long
TIMER, TIMER_IF_UNFINISHED = 3.0, 10.0  # a longer timer is not waited for: it is a pop-up's or a refresh
PATIENCE = 5.0  # after so long without new text, what is still under way is taken for a tracker or a poll
LONGEST = 15.0  # a page that never comes to rest is read after this long


class Tab:
    def __init__(self, url: str, headers: dict[str, str], max_bytes: int) -> None:
        self.start_url = url
        self.start_headers = headers
        self.start_cookies: list[Cookie] = []
        self.max_bytes = max_bytes
        self.page: Page | None = None
        self.is_open = False
        self.started_at: float | None = None  # when its turn came; the deadline counts from here
        self.navigations = 0
        # Of the last document that was loaded. A script can rewrite the address bar, but not these.
        self.url = url
        self.status = 0
        self.headers: list[tuple[str, str]] = []
        self.missed = ""  # the first request that was refused or failed, which may explain an empty page
        self.refused: set[str] = set()  # the requests that got a 401 or 403
        self.awaited = ""  # a request that was still open when the content was taken
        self.outages: dict[Identity, str] = {}  # requests whose last try got a 5xx, a 429 or no answer
        self.error: Exception | None = None  # ends the rendering, wherever it is waiting
        self._under_way: set[Request] = set()
        self._answered: set[Identity] = set()
        self._most_text = 0
        self._loaded_at = self._grew_at = self._busy_at = time.monotonic()

    async def watch(self, page: Page) -> None:
        self.page = page
        page.on("request", self._request_started)
        page.on("requestfinished", self._request_ended)
        page.on("requestfailed", self._request_ended)
        page.on("response", self._response_began)
        page.on("crash", lambda _: self.fail(PlaywrightError("the page crashed")))
        page.on("popup", _close_quietly)
        await page.add_init_script(PROBE)

    def fail(self, error: Exception) -> None:
        self.error = self.error or error

    def arrive(self, url: str, status: int, headers: list[tuple[str, str]]) -> None:
        self.url, self.status, self.headers, self.missed = url, status, headers, ""
        self._under_way = {request for request in self._under_way if request.is_navigation_request()}
        self._answered.clear()
        self.outages.clear()
        self._most_text = 0
        self._loaded_at = self._grew_at = self._busy_at = time.monotonic()

    async def content(self, is_shell: Callable[[str, str], bool], last_call: float) -> str:
        """Wait for the content and return the HTML. From `last_call` on, any content will do."""
        judged, is_empty = None, True
        while 200 <= self.status < 300:
            try:
                state = await self._ask("state()")
                if state["scheme"] not in ("http:", "https:"):
                    raise FetchError(Reason.RENDER_FAILED, f"the browser went on to {state['scheme']}...")
                if (seen := (self.navigations, state["parsed"], state["text"])) != judged:
                    judged = seen
                    is_empty = not state["parsed"] or (
                        state["text"] < MOST_TEXT_OF_A_SHELL
                        and await asyncio.to_thread(is_shell, await self._html(), self.url)
                    )
                if self._is_done(state, is_empty, last_call):
                    self.awaited = next((shown(request.url) for request in self._under_way), "")
                    return await self._html()
            except PlaywrightError as error:
                if not NAVIGATING.search(error.message):
                    raise
                judged = None
            await asyncio.sleep(POLL)
        return ""

    def _is_done(self, state: dict[str, Any], is_empty: bool, last_call: float) -> bool:
        now = time.monotonic()
        if state["text"] > self.max_bytes:
            return True
        if state["text"] > self._most_text:  # a clock or a ticker changes the text, but does not add to it
            self._most_text, self._grew_at, self._busy_at = state["text"], now, now
        is_loading = bool(self._under_way) or state["reading"] or not state["parsed"]
        is_unfinished = is_empty or state["spinner"]
        if is_loading or state["timer"] <= (TIMER_IF_UNFINISHED if is_unfinished else TIMER):
            self._busy_at = now
        if is_empty and is_loading:  # only the deadline ends this
            return False
        if now >= min(last_call, self._loaded_at + LONGEST):
            return True
        if is_unfinished:
            return now - self._busy_at >= QUIET_IF_UNFINISHED
        return now - self._busy_at >= QUIET or now - self._grew_at >= PATIENCE

    async def _html(self) -> str:
        html: str | None = await self._ask(f"html({self.max_bytes})")
        if html is None or len(html.encode()) > self.max_bytes:
            cause = f"rendered, it is larger than max_page_bytes ({self.max_bytes:,})"
            raise FetchError(Reason.TOO_LARGE, cause)
        return html

    async def _ask(self, question: str) -> Any:
        assert self.page
        return await self.page.evaluate(f"__sitecrawl.{question}")

    def _request_started(self, request: Request) -> None:
        # A request that was answered before is a poll.
        if request.resource_type in AWAITED_TYPES and _identity(request) not in self._answered:
            self._under_way.add(request)

    def _response_began(self, response: Response) -> None:
        self._note(response.request, response.status)
        if not _is_outage(response.status):  # to ask again after one is a retry, not a poll
            self._answered.add(_identity(response.request))
        if response.request.resource_type == "fetch":  # the probe sees whether its body is being read
            self._request_ended(response.request)

    def _request_ended(self, request: Request) -> None:
        if request in self._under_way:
            self._under_way.remove(request)
            self._busy_at = time.monotonic()
            if request.failure:
                self._answered.add(_identity(request))
                self._note(request, request.failure)

    def _note(self, request: Request, result: int | str) -> None:
        if request.resource_type not in AWAITED_TYPES - {"document"}:
            return
        text = f"{shown(request.url)} gave {result}"
        if result in (401, 403):
            self.refused.add(request.url)
        if isinstance(result, str) or result >= 400:
            self.missed = self.missed or text
        if not _is_outage(result):
            self.outages.pop(_identity(request), None)
        elif result != ABORTED:
            self.outages[_identity(request)] = text


def shown(url: str) -> str:
    """For a message: short, and without the query, which may hold a token."""
    return url.partition("?")[0][:200]


def _is_outage(result: int | str) -> bool:
    return isinstance(result, str) or result >= 500 or result == 429


def _identity(request: Request) -> Identity:
    return CACHE_BUSTER.sub("", request.url), request.post_data_buffer


async def _close_quietly(page: Page) -> None:
    await asyncio.gather(page.close(), return_exceptions=True)
