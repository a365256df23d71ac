"""Applies scope, robots.txt and credentials to each request of the browser.

It speaks Chromium's own protocol, because Playwright's routes miss redirect hops, carry added headers along
to other hosts, and turn the cache off.
"""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from functools import partial
from typing import Any

from playwright.async_api import CDPSession
from playwright.async_api import Error as PlaywrightError

from sitecrawl import urls
from sitecrawl.convert.media import media_type
from sitecrawl.errors import FetchError
from sitecrawl.fetch.browser.proxy import FilteringProxy
from sitecrawl.fetch.browser.tab import Tab
from sitecrawl.fetch.browser.traffic import shown
from sitecrawl.fetch.downloads import REDIRECTS, Download, RequestKind
from sitecrawl.fetch.login import join_cookies
from sitecrawl.fetch.policy import Policy
from sitecrawl.outcomes import Reason
from sitecrawl.text import decode

Event = dict[str, Any]
Command = tuple[str, dict[str, Any]]

PATTERNS = [{"requestStage": "Request"}, {"requestStage": "Response", "resourceType": "Document"}]
SKIPPED_TYPES = {"Image", "Media", "Font", "TextTrack", "Manifest", "Ping", "Prefetch", "CSPViolationReport"}
MAX_NAVIGATIONS = 20  # as many as a browser allows redirects
DECLARES_ENCODING = re.compile(rb"<meta\s[^<>]{0,200}charset|\A<\?xml", re.IGNORECASE)
PROCEED: Command = "Fetch.continueRequest", {}
ABORT: Command = "Fetch.failRequest", {"errorReason": "Aborted"}  # any other reason shows an error page


class Gate:
    def __init__(self, policy: Policy, proxy: FilteringProxy | None, download: Download) -> None:
        self.tabs: dict[str, Tab] = {}  # by the id of the main frame
        self._policy = policy
        self._proxy = proxy
        self._download = download

    def forget(self, frame_id: str) -> None:
        del self.tabs[frame_id]

    async def guard(self, session: CDPSession) -> None:
        session.on("Fetch.requestPaused", partial(self._paused, session))
        await session.send("Fetch.enable", {"patterns": PATTERNS})

    async def _paused(self, session: CDPSession, event: Event) -> None:
        tab = self.tabs.get(event.get("frameId", ""))
        navigating = tab if event["resourceType"] == "Document" else None
        with suppress(PlaywrightError):  # the page has gone
            try:
                if "responseStatusCode" in event or "responseErrorReason" in event:
                    command = await self._response(session, event, navigating) if navigating else PROCEED
                else:
                    command = await self._request(event, navigating)
            except FetchError as error:
                command = ABORT
                if navigating:
                    navigating.fail(error)
                elif tab and not tab.traffic.missed:
                    tab.traffic.missed = str(error)
            except ValueError:  # not an http(s) URL
                command = ABORT
            await session.send(command[0], {"requestId": event["requestId"], **command[1]})

    async def _request(self, event: Event, navigating: Tab | None) -> Command:
        policy, headers = self._policy, event["request"]["headers"]
        url = _url_of(event)
        if navigating:
            await self._check_navigation(navigating, url)
        elif _is_needless(event) or (event["resourceType"] == "Document" and policy.scope.refusal(url)):
            return ABORT
        elif await self._is_forbidden(url):
            raise FetchError(Reason.ROBOTS_TXT, f"robots.txt forbids {shown(url)}")
        if policy.has_stand_in(url) or policy.scope.own(url) != url:
            return await self._from_the_stand_in(policy.scope.own(url), event, navigating)
        if not self._proxy:  # a remote browser connects by itself, so all that can be checked is the name
            await policy.addresses.check_name(urls.hostname(url))
        extra = policy.login.headers_for(url)
        if navigating and url == navigating.start_url:
            extra = navigating.start_headers | extra
        return (PROCEED[0], {"headers": _merged(headers, extra)}) if extra else PROCEED  # for this hop only

    async def _from_the_stand_in(self, url: str, event: Event, navigating: Tab | None) -> Command:
        """A request to the public site is answered by its built folder or preview, through Scrapy."""
        meta = {"kind": RequestKind.RESOURCE, "dont_redirect": True, "dont_obey_robotstxt": True}
        request = event["request"]
        sent = {name: value for name, value in request["headers"].items() if name.lower() != "cookie"}
        body = request.get("postData", "").encode()
        response = await self._download(url, request["method"], sent, body, **meta)
        headers = [
            (str(name).lower(), str(text)) for name, text in response.headers.to_unicode_dict().items()
        ]
        if navigating and response.status not in REDIRECTS:
            navigating.arrive(url, response.status, headers)
        return _fulfilled(response.status, headers, response.body, as_text=bool(navigating))

    async def _check_navigation(self, tab: Tab, url: str) -> None:
        tab.navigations += 1
        if tab.navigations > MAX_NAVIGATIONS:
            raise FetchError(Reason.REDIRECT_ERROR, "too many redirects in the browser")
        if tab.navigations == 1 or url == tab.start_url:  # Scrapy's middlewares have passed it
            return
        if len(url) > urls.MAX_URL_LENGTH:
            raise FetchError(Reason.URL_TOO_LONG, f"navigates to a URL of {len(url):,} characters")
        if reason := self._policy.scope.refusal(url):
            raise FetchError(reason, f"navigates to {url}")
        if await self._is_forbidden(url):
            raise FetchError(Reason.ROBOTS_TXT, f"navigates to {url}")

    async def _is_forbidden(self, url: str) -> bool:
        return self._policy.scope.allows_host(url) and await self._policy.is_forbidden(url)

    async def _response(self, session: CDPSession, event: Event, tab: Tab) -> Command:
        url = _url_of(event)
        if reason := event.get("responseErrorReason"):
            known = self._proxy.failures.get(urls.hostname(url)) if self._proxy else None
            raise known or FetchError(Reason.RENDER_FAILED, f"the browser could not load {url} ({reason})")
        status = event["responseStatusCode"]
        headers = [(each["name"].lower(), each["value"]) for each in event.get("responseHeaders", ())]
        named = dict(headers)
        if status in REDIRECTS and "location" in named:
            return PROCEED
        content_type = named.get("content-type", "text/html").lower()
        is_file = "html" not in content_type or named.get("content-disposition", "").startswith("attachment")
        if status < 300 and (is_file or status in (204, 205)):
            if tab.status:
                return ABORT  # a download leaves the page as it is
            raise FetchError(Reason.RENDER_FAILED, f"the browser got no HTML (HTTP {status}, {content_type})")
        tab.arrive(url, status, headers)
        if status >= 300 or "charset" in content_type:
            return PROCEED
        return await _with_known_encoding(session, event, tab)


async def _with_known_encoding(session: CDPSession, event: Event, tab: Tab) -> Command:
    """Chromium guesses an undeclared encoding in its own way, and never as UTF-8."""
    answer = await session.send("Fetch.getResponseBody", {"requestId": event["requestId"]})
    body = b64decode(answer["body"]) if answer["base64Encoded"] else answer["body"].encode()
    if len(body) > tab.max_bytes:
        raise FetchError(Reason.TOO_LARGE, f"larger than max_page_bytes ({tab.max_bytes:,})")
    if DECLARES_ENCODING.search(body):
        return PROCEED
    return _fulfilled(tab.status, tab.headers, body, as_text=True)


def _fulfilled(status: int, headers: list[tuple[str, str]], body: bytes, *, as_text: bool) -> Command:
    """`as_text` sends the body in UTF-8, and says so."""
    content_type = dict(headers).get("content-type", "text/html")
    if as_text:
        body, content_type = decode(body, content_type).encode(), f"{media_type(content_type)}; charset=utf-8"
    kept = [each for each in headers if each[0] not in ("content-type", "content-length", "content-encoding")]
    return "Fetch.fulfillRequest", {
        "responseCode": status,
        "responseHeaders": _entries([*kept, ("content-type", content_type)]),
        "body": b64encode(body).decode(),
    }


def _url_of(event: Event) -> str:
    """With its hash route, which Chromium gives apart."""
    return urls.normalize(event["request"]["url"] + event["request"].get("urlFragment", ""))


def _merged(browsers: dict[str, str], extra: dict[str, str]) -> list[dict[str, str]]:
    own, added = ({name.lower(): value for name, value in each.items()} for each in (browsers, extra))
    if "authorization" in own:  # a script's own is what its API expects
        added.pop("authorization", None)
    if "cookie" in added:
        added["cookie"] = join_cookies(added["cookie"], own.get("cookie", ""))
    return _entries(list((own | added).items()))


def _is_needless(event: Event) -> bool:
    request = event["request"]
    is_icon = event["resourceType"] == "Other" and request["headers"].get("Accept", "").startswith("image/")
    return event["resourceType"] in SKIPPED_TYPES or is_icon or "Sec-Purpose" in request["headers"]


def _entries(headers: list[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers]
