"""One page in the browser, and the decision that its content has arrived."""

import asyncio
import re
import time
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Page

from sitecrawl.convert import Extraction
from sitecrawl.errors import FetchError
from sitecrawl.fetch.browser.traffic import Traffic, shown
from sitecrawl.fetch.cookies import Cookie
from sitecrawl.outcomes import Reason

PROBE = files("sitecrawl.fetch.browser").joinpath("probe.js").read_text()
NAVIGATING = re.compile(r"navigat|context was destroyed|find context", re.IGNORECASE)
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
        self.traffic = Traffic(url)
        self.awaited = ""  # a request that was still open when the content was taken
        self.lacks = ""  # why the content is missing, if the page is only a frame or an error message
        self.error: Exception | None = None  # ends the rendering, wherever it is waiting
        self._most_text = 0
        self._loaded_at = self._grew_at = self._busy_at = time.monotonic()

    async def watch(self, page: Page) -> None:
        self.page = page
        self.traffic.watch(page)
        page.on("crash", lambda _: self.fail(PlaywrightError("the page crashed")))
        page.on("popup", _close_quietly)
        await page.add_init_script(PROBE)

    def fail(self, error: Exception) -> None:
        self.error = self.error or error

    def arrive(self, url: str, status: int, headers: list[tuple[str, str]]) -> None:
        self.url, self.status, self.headers = url, status, headers
        self.traffic.begin(url)
        self._most_text = 0
        self._loaded_at = self._grew_at = self._busy_at = time.monotonic()

    async def content(self, convert: Callable[[str, str], Extraction], last_call: float) -> str:
        """Wait for the content and return the HTML. From `last_call` on, any content will do."""
        judged, short_page = None, None
        while 200 <= self.status < 300:
            try:
                state = await self._ask("state()")
                if state["scheme"] not in ("http:", "https:"):
                    raise FetchError(Reason.RENDER_FAILED, f"the browser went on to {state['scheme']}...")
                if (seen := (self.navigations, state["parsed"], state["text"])) != judged:
                    judged, short_page = seen, None
                    if state["parsed"] and state["text"] < MOST_TEXT_OF_A_SHELL:
                        short_page = await asyncio.to_thread(convert, await self._html(), self.url)
                is_empty, self.lacks = not state["parsed"], ""
                if short_page:
                    is_empty = short_page.problem == Reason.EMPTY_SHELL
                    self.lacks = self.traffic.lacking(short_page.markdown, has_spinner=state["spinner"])
                if self._is_done(state, is_empty, last_call):
                    self.awaited = next((shown(request.url) for request in self.traffic.under_way), "")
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
        is_loading = bool(self.traffic.under_way) or state["reading"] or not state["parsed"]
        is_unfinished = is_empty or state["spinner"]
        if is_loading or state["timer"] <= (TIMER_IF_UNFINISHED if is_unfinished else TIMER):
            self._busy_at = now
        if is_empty and is_loading:  # only the deadline ends this
            return False
        if self.lacks and self.traffic.awaited_data():
            return now >= last_call
        if now >= min(last_call, self._loaded_at + LONGEST):
            return True
        quiet = now - max(self._busy_at, self.traffic.ended_at)
        if is_unfinished:
            return quiet >= QUIET_IF_UNFINISHED
        return quiet >= QUIET or now - self._grew_at >= PATIENCE

    async def _html(self) -> str:
        html: str | None = await self._ask(f"html({self.max_bytes})")
        if html is None or len(html.encode()) > self.max_bytes:
            cause = f"rendered, it is larger than max_page_bytes ({self.max_bytes:,})"
            raise FetchError(Reason.TOO_LARGE, cause)
        return html

    async def _ask(self, question: str) -> Any:
        assert self.page
        return await self.page.evaluate(f"__sitecrawl.{question}")


async def _close_quietly(page: Page) -> None:
    await asyncio.gather(page.close(), return_exceptions=True)
