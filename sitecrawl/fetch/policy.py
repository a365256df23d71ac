"""All that decides whether a URL is fetched, and how: scope, robots.txt, pace, addresses and credentials."""

from collections.abc import Callable

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.errors import FetchError
from sitecrawl.fetch.addresses import AddressGuard
from sitecrawl.fetch.credentials import Credentials
from sitecrawl.fetch.pacing import Pacer
from sitecrawl.fetch.robots_cache import DownloadRobots, RobotsCache
from sitecrawl.fetch.scope import Scope
from sitecrawl.store.plan import Plan


class Policy:
    def __init__(
        self, options: Options, pacer: Pacer, download_robots: DownloadRobots, has_rule: Callable[[str], bool]
    ) -> None:
        """`has_rule` tells whether one of the spider's `sitemap_rules` matches a URL."""
        start = options.url or ""
        self.options = options
        self.pacer = pacer
        self.scope = Scope(options.allowed_hosts, options.include, options.exclude)
        self.addresses = AddressGuard(options.allow_private_hosts, urls.hostname(urls.with_scheme(start)))
        self.credentials = Credentials(options)
        self.robots = RobotsCache(options.robots_agent, download_robots, self._note_crawl_delay)
        self._has_rule = has_rule

    def adopt(self, plan: Plan) -> None:
        """Take what another process's discovery found out."""
        self.scope.start_hosts, self.scope.folder = plan.start_hosts, plan.folder
        if self.addresses.allow_private is None:
            self.addresses.allow_private = plan.allow_private

    def refusal(self, url: str) -> str:
        """Why a page is not to be fetched, or "". Its robots.txt counts once that has been loaded."""
        if len(url) > urls.MAX_URL_LENGTH:
            return "url_too_long"
        if reason := self.scope.refusal(url) if self._has_rule(url) else "pattern":
            return reason
        rules = self.robots.loaded(urls.origin(url)) if self.options.respect_robots_txt else None
        if isinstance(rules, FetchError):
            return rules.reason
        return "" if rules is None or rules.allows(url) else "robots_txt"

    async def is_forbidden(self, url: str) -> bool:
        """Raises if robots.txt is to be obeyed and cannot be reached."""
        return self.options.respect_robots_txt and not (await self.robots.rules_for(url)).allows(url)

    def _note_crawl_delay(self, host: str, seconds: float) -> None:
        if self.options.respect_robots_txt:
            self.pacer.set_crawl_delay(host, seconds)
