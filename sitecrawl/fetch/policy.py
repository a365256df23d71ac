"""All that decides whether a URL is fetched, and how: scope, robots.txt, pace, addresses and the login."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.convert.actions import SIGN_OUT
from sitecrawl.errors import FetchError
from sitecrawl.fetch.addresses import AddressGuard
from sitecrawl.fetch.build import Build
from sitecrawl.fetch.login import Login
from sitecrawl.fetch.pacing import Pacer
from sitecrawl.fetch.robots import Robots
from sitecrawl.fetch.scope import Scope
from sitecrawl.outcomes import Reason
from sitecrawl.store.plan import Plan

# Gives a file's text, or None if the answer does not tell what it says, and the URL where it was found.
DownloadRobots = Callable[[str], Awaitable[tuple[str | None, str]]]

REFRESH_SECONDS = 24 * 3600  # RFC 9309, section 2.4


class RobotsFile(NamedTuple):
    rules: Robots | FetchError  # an error if the file is unreachable
    text: str | None = None
    expires_at: float = 0


class RobotsCache:
    """Each origin's robots.txt, downloaded once and kept for a day."""

    def __init__(
        self, user_agent: str, download: DownloadRobots, on_crawl_delay: Callable[[str, float], None]
    ) -> None:
        self._user_agent = user_agent
        self._download = download
        self._on_crawl_delay = on_crawl_delay
        self._files: dict[str, RobotsFile] = {}
        self._downloads: dict[str, asyncio.Task[None]] = {}

    async def load(self, origin: str) -> Robots | FetchError:
        """Every caller waits for the origin's one download."""
        file = self._files.get(origin)
        if file is None or file.expires_at < time.monotonic():
            if origin not in self._downloads:
                self._downloads[origin] = asyncio.create_task(self._read(origin))
            await asyncio.shield(self._downloads[origin])
        return self._files[origin].rules

    async def rules_for(self, url: str) -> Robots:
        """Raises if the file is unreachable."""
        if isinstance(rules := await self.load(urls.origin(url)), FetchError):
            raise FetchError(rules.reason, str(rules), rules.http_status)
        return rules

    def loaded(self, origin: str) -> Robots | FetchError | None:
        file = self._files.get(origin)
        return file.rules if file else None

    def texts(self) -> dict[str, str]:
        """The file of each origin that could be read."""
        return {origin: each.text for origin, each in self._files.items() if each.text is not None}

    async def _read(self, origin: str) -> None:
        try:
            text, url = await self._download(f"{origin}/robots.txt")
        except FetchError as error:
            if error.reason not in (Reason.PRIVATE_ADDRESS, Reason.INTERRUPTED):
                cause = f"{origin}/robots.txt: {error}"
                error = FetchError(Reason.ROBOTS_UNREACHABLE, cause, error.http_status)
            file = self._files.get(origin) or RobotsFile(error)  # the last good copy outlasts an outage
        else:
            file = RobotsFile(rules := Robots(text or "", url, self._user_agent), text)
            if rules.crawl_delay:
                self._on_crawl_delay(urls.host(origin), rules.crawl_delay)
        finally:
            del self._downloads[origin]
        self._files[origin] = file._replace(expires_at=time.monotonic() + REFRESH_SECONDS)


class Policy:
    def __init__(
        self, options: Options, pacer: Pacer, download_robots: DownloadRobots, has_rule: Callable[[str], bool]
    ) -> None:
        """`has_rule` tells whether one of the spider's `sitemap_rules` matches a URL."""
        self.options = options
        self.pacer = pacer
        self.scope = Scope(options)
        self.addresses = AddressGuard(options.allow_private_hosts, urls.hostname(options.server))
        self.login = Login(options)
        self.robots = RobotsCache(options.robots_agent, download_robots, self._note_crawl_delay)
        self.build = Build(options.build, options.public_base_url or "") if options.build else None
        self._has_rule = has_rule

    def adopt(self, plan: Plan) -> None:
        """Take what another process's discovery found out."""
        self.scope.adopt(plan)
        if self.addresses.allow_private is None:
            self.addresses.allow_private = plan.allow_private

    def refusal(self, url: str) -> Reason:
        """Why a page is not to be fetched, if it is not. Its robots.txt counts once that has been loaded."""
        if len(url) > urls.MAX_URL_LENGTH:
            return Reason.URL_TOO_LONG if self.scope.allows_host(url) else Reason.HOST
        if not self._has_rule(url) or self.signs_out(url):
            return Reason.PATTERN
        if reason := self.scope.refusal(url):
            return reason
        rules = self.robots.loaded(urls.origin(url)) if self.options.respect_robots_txt else None
        if isinstance(rules, FetchError):
            return rules.reason
        return Reason.NONE if rules is None or rules.allows(url) else Reason.ROBOTS_TXT

    def signs_out(self, url: str) -> bool:
        return self.login.reaches(url) and SIGN_OUT.search(url) is not None

    def has_stand_in(self, url: str) -> bool:
        """Whether a built folder or a preview server answers in place of this URL's host."""
        if not (self.build or self.options.preview):
            return False
        return urls.host(url) in urls.twins(urls.host(self.options.url or ""))

    async def is_forbidden(self, url: str) -> bool:
        """Raises if robots.txt is to be obeyed and cannot be reached."""
        return self.options.respect_robots_txt and not (await self.robots.rules_for(url)).allows(url)

    def _note_crawl_delay(self, host: str, seconds: float) -> None:
        if self.options.respect_robots_txt or self.pacer.is_outside(host):
            self.pacer.set_crawl_delay(host, seconds)
