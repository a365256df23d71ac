"""The requests that a page makes for itself, and whether it is still without the data that it asked for."""

import re
import time
from typing import NamedTuple

from playwright.async_api import Page, Request, Response

from sitecrawl import urls
from sitecrawl.fetch.pacing import is_outage
from sitecrawl.fetch.reading import LONGEST_ERROR_MESSAGE

Identity = tuple[str, bytes | None]

DATA_TYPES = {"xhr", "fetch"}
AWAITED_TYPES = {"document", "script", "stylesheet", *DATA_TYPES}
CACHE_BUSTER = re.compile(r"\b0\.\d{6,}|\b1\d{12}\b")  # Math.random() and Date.now()
ABORTED = "net::ERR_ABORTED"  # by the page itself, or by our rules
UNREADABLE = "net::ERR_FAILED"  # such as a gateway's error page, which lacks the API's CORS headers

LONGEST_FRAME = 150  # characters of prose in what an app shows before it has any data
NO_PROSE = re.compile(r"^#.*|!?\[[^\[\]]*\]\(\S*\)|^[ \t]*[-*|>]+", re.MULTILINE)  # headings, links, bullets
APOLOGY = re.compile(
    r"went wrong|try again|unavailable|failed to|(?:unable to|could ?n.t|can ?n?.t)(?: be)? (?:load|fetch)"
    r"|\b(?:error?|errore|erreur|fehler|ошибка)\b|エラー|错误",
    re.IGNORECASE,
)
POLL_OR_TRACKER = re.compile(
    r"poll|socket|sockjs|signalr|comet|message-bus|subscri|notif|heartbeat|track|analytic|beacon|telemetry"
    r"|\b(?:events?|stream|listen|live|updates|wait|watch|ping|collect|metrics|stats|log)\b",
    re.IGNORECASE,
)


class Outage(NamedTuple):
    request: Request
    result: int | str  # a status, or Chromium's name for the failure

    def __str__(self) -> str:
        return f"{shown(self.request.url)} gave {self.result}"


class Traffic:
    def __init__(self, url: str) -> None:
        self.under_way: set[Request] = set()
        self.refused: set[str] = set()  # the URLs that gave a 401 or 403
        self.ended_at = 0.0  # when a request last ended
        self.begin(url)

    def begin(self, url: str) -> None:
        """Forget the requests of any document that was loaded before this one."""
        self.under_way = {request for request in self.under_way if request.is_navigation_request()}
        self.missed = ""  # the first request that was refused or failed, which may explain an empty page
        self.outages: dict[Identity, Outage] = {}  # requests whose last try got a 5xx, a 429 or no answer
        self._answered: set[Identity] = set()
        self._has_data = False
        self._own_prefix = urls.origin(url) + "/"

    def watch(self, page: Page) -> None:
        page.on("request", self._started)
        page.on("response", self._answer_began)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)

    def awaited_data(self) -> list[Request]:
        return list(filter(self._may_bring_content, self.under_way))

    def lacking(self, markdown: str, *, has_spinner: bool) -> str:
        """What became of the request whose content the page lacks, or "" if the page seems whole.

        A request alone proves nothing, as it may be a long poll or a tracker's. So the page must also look
        like a frame or an error message.
        """
        prose = len(" ".join(NO_PROSE.sub("", markdown).split()))
        if prose > LONGEST_ERROR_MESSAGE:
            return ""
        is_frame = has_spinner or (prose <= LONGEST_FRAME and not self._has_data)
        if is_frame and (awaited := self.awaited_data()):
            return f"{shown(awaited[0].url)} had not answered within fetch_timeout_seconds"
        outages = [each for each in self.outages.values() if self._may_bring_content(each.request)]
        if not APOLOGY.search(markdown):
            outages = [each for each in outages if is_frame and not self._may_be_blocked(each)]
        return str(outages[0]) if outages else ""

    def _may_bring_content(self, request: Request) -> bool:
        is_own_script = request.resource_type == "script" and request.url.startswith(self._own_prefix)
        return is_own_script or _is_for_data(request)

    def _may_be_blocked(self, outage: Outage) -> bool:
        """Another host that cannot be reached at all may be behind a firewall, for good."""
        is_unreached = isinstance(outage.result, str) and outage.result != UNREADABLE
        return is_unreached and not outage.request.url.startswith(self._own_prefix)

    def _started(self, request: Request) -> None:
        # A request that was answered before is a poll.
        if request.resource_type in AWAITED_TYPES and _identity(request) not in self._answered:
            self.under_way.add(request)

    def _answer_began(self, response: Response) -> None:
        request = response.request
        self._note(request, response.status)
        if not is_outage(response.status):  # to ask again after one is a retry, not a poll
            self._answered.add(_identity(request))
            self._has_data |= _is_for_data(request) and response.status in (200, 304)
        if request.resource_type == "fetch":  # the probe sees whether its body is being read
            self._ended(request)

    def _ended(self, request: Request) -> None:
        if request in self.under_way:
            self.under_way.remove(request)
            self.ended_at = time.monotonic()
            if request.failure:
                self._answered.add(_identity(request))
                self._note(request, request.failure)

    def _note(self, request: Request, result: int | str) -> None:
        if request.resource_type not in AWAITED_TYPES - {"document"}:
            return
        if result in (401, 403):
            self.refused.add(request.url)
        if isinstance(result, str) or result >= 400:
            self.missed = self.missed or str(Outage(request, result))
        if isinstance(result, int) and not is_outage(result):
            self.outages.pop(_identity(request), None)
        elif result != ABORTED:
            self.outages[_identity(request)] = Outage(request, result)


def shown(url: str) -> str:
    """For a message: short, and without the query, which may hold a token."""
    return url.partition("?")[0][:200]


def _is_for_data(request: Request) -> bool:
    return request.resource_type in DATA_TYPES and not POLL_OR_TRACKER.search(urls.path(request.url))


def _identity(request: Request) -> Identity:
    return CACHE_BUSTER.sub("", request.url), request.post_data_buffer
