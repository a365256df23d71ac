"""Signs in before the first request. When the session ends, it signs in again and repeats what was missed.

A wall may also mean that one page is not for this account. A witness tells the two apart: a page that the
session has opened, and that is closed to a visitor without one.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf
from typing import NoReturn, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.addon import FetchAddon
from sitecrawl.errors import FetchError, LoginError, UsageError
from sitecrawl.fetch.cookies import parse_cookie
from sitecrawl.fetch.downloads import Download, RefusedError, RequestKind, download
from sitecrawl.fetch.login import why_not_reached
from sitecrawl.fetch.policy import Policy
from sitecrawl.fetch.signing_in import SIGNING_IN, SignIn
from sitecrawl.outcomes import Reason

logger = logging.getLogger(__name__)

POSSIBLE_WITNESSES = 10  # of the pages last opened; each that turns out to be public costs a request


class SessionMiddleware:
    """Keeps these keys in a request's meta.

    session_number: that of the session in which it was sent.
    is_trial: it is sent while all others wait, so that its answer tells of the session.
    is_wall: its answer looked as if the session had ended.
    """

    def __init__(self, crawler: Crawler, policy: Policy, fail: Callable[[Exception], None]) -> None:
        self._crawler = crawler
        self._policy, self._login = policy, policy.login
        self._fail_run = fail
        self._download: Download = partial(download, crawler)
        self._sign_in = SignIn(policy.options, policy.login, self._download)
        self._signing_in = asyncio.Lock()
        self._error: Exception | None = None
        self._session = 0
        self._has_answered = False  # in this session
        self._opened: deque[str] = deque(maxlen=POSSIBLE_WITNESSES)
        self._witness = ""
        self._may_help = False  # whether to sign in again although there is no witness

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = FetchAddon.of(crawler)
        if not (addon.options.login or addon.options.cookies_file) or addon.options.build:
            raise NotConfigured
        return cls(crawler, addon.policy, addon.fail)

    async def process_request(self, request: Request) -> None:
        meta, url = request.meta, urls.normalize(request.url)
        if meta.get("kind") == RequestKind.LOGIN:
            if request.method == "POST" and not self._login.reaches(url):
                raise RefusedError(Reason.HOST, why_not_reached(url))
        elif self._is_in_session(request) and not meta.get("is_trial"):
            async with self._signing_in:
                if not self._session or self._error:
                    await self._open()
                meta["session_number"] = self._session

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        meta, url = request.meta, urls.normalize(request.url)
        is_signed_out = self._is_in_session(request) and self._keep_cookies(request, response)
        is_wall = is_signed_out or meta.get("render_refused") or self._sign_in.is_wall(url, response)
        meta["is_wall"] = is_wall = bool(is_wall) and not self._sign_in.is_form_page(_first_url(request))
        if "session_number" not in meta or request.method not in ("GET", "HEAD"):
            return response
        if not is_wall:
            if meta.get("kind") == RequestKind.PAGE and response.status in (200, 304):
                self._opened.append(request.url)
            return response
        async with self._signing_in:
            if meta["session_number"] != self._session:
                return _from_the_start(request)
            return await self._after_wall(request, response)

    def _is_in_session(self, request: Request) -> bool:
        is_exempt = request.meta.get("anonymous") or request.meta.get("kind") == RequestKind.RESOURCE
        return not is_exempt and self._login.reaches(urls.normalize(request.url))

    def _keep_cookies(self, request: Request, response: Response) -> bool:
        """Take the session's cookies out of an answer, and return whether it deletes one."""
        jar, others, is_deleted = self._login.cookies, [], False
        is_signing_in = request.meta.get("kind") == RequestKind.LOGIN and not request.meta.get("is_trial")
        for line in response.headers.getlist("Set-Cookie"):
            cookie = parse_cookie(line.decode(errors="replace"), request.url)
            if not (cookie and (is_signing_in or cookie.key in jar)):
                others.append(line)
            elif not cookie.is_expired:
                jar.add(replace(cookie, expires=inf))  # the server will say when it has run out
            elif is_signing_in or not self._has_answered:  # it only carried a message, such as "Welcome"
                jar.pop(cookie.key, None)
            else:
                is_deleted = True
        for cookie in request.meta.get("browser_cookies", ()):
            if cookie.key in jar and not cookie.is_expired:
                jar.add(replace(cookie, expires=inf))
        response.headers.pop("Set-Cookie", None)
        if others:
            response.headers.setlist("Set-Cookie", others)
        self._has_answered |= not is_signing_in
        return is_deleted

    async def _after_wall(self, request: Request, response: Response) -> Request | Response:
        if self._error:
            self._fail(self._error)
        while self._opened and not self._witness:
            url = self._opened.pop()
            self._witness = url if await self._meets_wall(url, anonymous=True) else ""
        if self._witness:
            if not await self._meets_wall(self._witness):
                return response
        elif not self._may_help:  # each try of a wrong password may lock the account
            return response
        logger.info("The session has ended: signing in again")
        await self._open()
        if self._witness and await self._meets_wall(self._witness):
            self._fail(LoginError(f"the session has ended, and the login no longer opens {self._witness}"))
        repeat = _from_the_start(request)
        self._may_help = False  # until the repeat gets through
        if repeat.url != request.url:
            return repeat
        # The others wait for the repeat. Together, they might use up a short session before any gets through.
        repeat.meta.update(is_trial=True, dont_redirect=True)
        answer = await self._crawler.engine.download_async(repeat)
        self._may_help = not answer.meta["is_wall"]
        return answer

    async def _meets_wall(self, url: str, *, anonymous: bool = False) -> bool:
        try:
            probe = {"is_trial": True, "dont_redirect": True, "text_only": True, "anonymous": anonymous}
            return bool((await self._download(url, **SIGNING_IN, **probe)).meta["is_wall"])
        except FetchError as error:
            raise RefusedError(error.reason, str(error)) from None

    async def _open(self) -> None:
        if self._error:
            self._fail(self._error)
        self._session += 1
        self._has_answered = False
        try:
            self._may_help = await self._sign_in.open()
        except (LoginError, UsageError) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> NoReturn:
        self._error = error
        self._fail_run(error)
        reason = Reason.INTERRUPTED if self._policy.pacer.is_stopping() else Reason.LOGIN_WALL
        raise RefusedError(reason, str(error))


def _first_url(request: Request) -> str:
    return str(request.meta.get("redirect_urls", [request.url])[0])


def _from_the_start(request: Request) -> Request:
    """The request as it was before its redirects and its rendering."""
    passing = ("redirect_", "render_", "session_number", "page_cookies", "browser_cookies")
    meta = {name: value for name, value in request.meta.items() if not name.startswith(passing)}
    return request.replace(url=_first_url(request), meta=meta, dont_filter=True)
