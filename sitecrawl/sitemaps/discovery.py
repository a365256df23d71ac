"""From a start URL to its sitemaps: which files to try, and what became of each. The spider fetches them."""

import logging
import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from sitecrawl import urls
from sitecrawl.errors import CertificateError, FetchError
from sitecrawl.fetch.pacing import is_outage
from sitecrawl.fetch.policy import Policy
from sitecrawl.outcomes import Reason
from sitecrawl.sitemaps.tree import Download, SitemapTree, has_overwritten, hides_pages
from sitecrawl.store import FileStatus, SitemapFile

Locate = Callable[[str], Awaitable[Download]]  # tells where a URL leads, and its content type, without a body

logger = logging.getLogger(__name__)

USUAL_NAMES = (
    "sitemap.xml",
    "sitemap_index.xml",  # Yoast, Rank Math
    "wp-sitemap.xml",  # WordPress
    "sitemap-index.xml",  # Astro, Gatsby
    "sitemap.xml.gz",
    "sitemapindex.xml",
    "sitemap/sitemap.xml",
    "sitemap/sitemap-index.xml",
    "sitemap.txt",
    "sitemap.php",
    "1_index_sitemap.xml",  # PrestaShop
    "xmlsitemap.php",  # BigCommerce
    "pub/sitemap.xml",  # Magento
    "sitemap",
)
SITEMAP_NAME = re.compile(r"sitemap[^/]*/?$|\.(xml|gz|txt|rss|atom)($|\?)", re.IGNORECASE)
NO_ANSWER = (Reason.CONNECTION, Reason.TIMEOUT, Reason.HOST_DOWN, Reason.PRIVATE_ADDRESS, Reason.MALFORMED)
UNUSABLE = (Reason.TOO_LARGE, Reason.CUT_OFF, Reason.EMPTIED)  # such a file is a sitemap, though it fails


class Discovery:
    """Its generators add files to the tree. At each `yield`, the caller reads all that wait there."""

    def __init__(self, policy: Policy, tree: SitemapTree, locate: Locate) -> None:
        self.tree = tree
        self.start = ""  # the start URL, with its scheme
        self.start_page = ""  # where links are followed from
        self.searched = ""  # the origin at which sitemaps were looked for, unless the start URL was one
        self.is_named = False  # whether its robots.txt named any
        self.follows_links = policy.options.follow_links is True
        self._arrivals: dict[str, Download | None] = {}
        self._policy = policy
        self._options = policy.options
        self._locate = locate

    async def attempts(self, addresses: list[str]) -> AsyncIterator[None]:
        tree = self.tree
        self.start = await self.with_scheme(addresses[0])
        self.start_page = urls.origin(self.start) + "/"
        self._policy.scope.start_at(self.start)
        if self._options.sitemap_file:
            tree.add_local(self._options.sitemap_file, self.start)
            yield
            return
        for url in (self.start, *addresses[1:]):
            async for _ in self._start_at(url):
                yield
        if tree.own_files:
            async for _ in self._look_behind_our_own():
                yield
        has_only_ours = bool(tree.own_files) and not tree.found
        has_lost_one = tree.found and has_overwritten(tree.files.values())
        if self._options.follow_links == "auto" and (has_lost_one or self._lacks_a_sitemap()):
            home = await self.arrival(self.start_page)
            self.follows_links = has_only_ours or bool(home and home.http_status == 200)
        if has_only_ours:
            tree.read_own_files()
            yield

    def _lacks_a_sitemap(self) -> bool:
        """Whether the site has none of its own. One that is down, or was there before, does not count."""
        tree = self.tree
        if tree.found or any(map(_may_be_a_sitemap, tree.files.values())):
            return False
        is_named = SITEMAP_NAME.search(self.start) and urls.path(self.start).lower() != "/robots.txt"
        return bool(tree.own_files) or not (is_named or tree.history.had_sitemap(self.start))

    @property
    def has_something_to_crawl(self) -> bool:
        """Links need no sitemap, but they do need a site that answers."""
        own_host = self._policy.scope.allows_host  # a staging site's robots.txt may name the public sitemap
        is_down = any(
            file.reason in (*NO_ANSWER, Reason.ROBOTS_UNREACHABLE) or file.url == self.start
            for file in self.tree.files.values()
            if file.status == FileStatus.FAILED and "://" in file.url and own_host(file.url)
        )
        return self.tree.found or (self.follows_links and not is_down)

    async def with_scheme(self, address: str) -> str:
        """Give a bare domain the scheme that answers."""
        if "://" in address:
            return address
        try:
            await self._locate(urls.origin(f"https://{address}") + "/robots.txt")
        except FetchError as error:
            # A bad certificate must not make us drop TLS.
            has_no_tls = error.reason in (Reason.CONNECTION, Reason.TIMEOUT)
            if has_no_tls and not isinstance(error, CertificateError):
                if self._options.has_login:
                    logger.warning("Not sending the login without https; to allow that, start at http://")
                return urls.normalize(f"http://{address}")
        return urls.normalize(f"https://{address}")

    async def _start_at(self, start: str) -> AsyncIterator[None]:
        self._policy.scope.start_at(start)
        if urls.path(start) == "/":
            home = await self.arrival(start)
            is_page = self.follows_links or (home and "html" in home.content_type)
            also = [] if is_page else [start]  # the root itself may be a feed
            steps = self._search(urls.origin(home.url if home else start) + "/", *also)
        elif urls.path(start).lower() == "/robots.txt":
            with suppress(FetchError):
                if self.tree.history.admits(arrival := await self._locate(start)):
                    self._policy.scope.start_at(arrival.url)
            steps = self._search(urls.origin(start) + "/")
        elif start not in self.tree.files:
            steps = self._start_at_file(start)
        else:
            return
        async for _ in steps:
            yield

    async def arrival(self, page: str) -> Download | None:
        """Where a page's redirects end, unless robots.txt forbids it. That host joins the scope."""
        if page not in self._arrivals:
            self._arrivals[page] = None
            with suppress(FetchError):
                await self._policy.robots.rules_for(page)
                is_allowed = not await self._policy.is_forbidden(page)
                if is_allowed and self.tree.history.admits(arrival := await self._locate(page)):
                    self._policy.scope.start_at(arrival.url)
                    self._arrivals[page] = self._arrivals[arrival.url] = arrival
        return self._arrivals[page]

    async def _start_at_file(self, start: str) -> AsyncIterator[None]:
        """The start URL is a sitemap, or else a page whose folder is to be crawled."""
        tree, is_sitemap_name = self.tree, SITEMAP_NAME.search(start)
        arrival = await self.arrival(start) if self._options.follow_links and not is_sitemap_name else None
        file, arrived = None, arrival.url if arrival else start
        if not (arrival and "html" in arrival.content_type):  # a known page is not tried as a sitemap
            file = tree.try_out(start, is_start=True)
            yield
            is_in_scope = file.redirects_to and urls.host(file.redirects_to) in self._policy.scope.start_hosts
            arrived = file.redirects_to if is_in_scope else start
            if file.reason != Reason.NOT_A_SITEMAP or is_sitemap_name:
                tree.keep(file)
            else:
                tree.discard(file)
            if file.reason != Reason.NOT_A_SITEMAP:
                return
        folder = "/" if is_sitemap_name else _folder(arrived)
        if not is_sitemap_name:
            self.start_page, self._policy.scope.folder = arrived, folder if folder != "/" else ""
        async for _ in self._search(urls.origin(arrived) + folder):
            yield
        if file and not (tree.found or tree.own_files or self.follows_links):
            tree.files.setdefault(start, file)

    async def _search(self, base: str, *also: str) -> AsyncIterator[None]:
        """The sitemaps that robots.txt names and, failing those, the first of the usual names."""
        tree, self.searched = self.tree, urls.origin(base)
        root = self.searched + "/"
        if base != root:  # documentation hosts keep a sitemap in each project's folder
            async for _ in self._guess([base + USUAL_NAMES[0]]):
                yield
        try:
            for url in (await self._policy.robots.rules_for(root)).sitemaps:
                self.is_named = True
                tree.add(self._policy.scope.own(url))
        except FetchError as error:
            tree.add_failed(root + "robots.txt", error)
        yield
        if not (tree.found or tree.own_files):
            async for _ in self._guess([*(root + name for name in USUAL_NAMES), *also]):
                yield

    async def _guess(self, candidates: list[str]) -> AsyncIterator[None]:
        tree = self.tree
        statuses = [file.http_status for file in tree.files.values() if file.http_status]
        for url in (url for url in candidates if url not in tree.files):
            file = tree.try_out(url)
            yield
            if file.status != FileStatus.FAILED or file.reason in (*NO_ANSWER, *UNUSABLE):
                tree.keep(file)
                if file.reason in NO_ANSWER or (file.status != FileStatus.FAILED and tree.found):
                    return
            elif url == candidates[0] and file.reason != Reason.NOT_FOUND:
                # Storage buckets answer 403 for what is missing, but a 5xx may hide the real sitemap.
                file.status = FileStatus.FAILED if is_outage(file.http_status) else FileStatus.SKIPPED
                tree.keep(file)
            else:
                tree.discard(file)
            statuses.append(file.http_status)
            if len(statuses) > 1 and all(map(is_outage, statuses)):  # the whole site is down
                return

    async def _look_behind_our_own(self) -> AsyncIterator[None]:
        """Our own sitemap, once published, lists no new page. So it is read only if no other is found."""
        tree = self.tree
        for url in tree.history.roots_of(self.start):
            tree.add_replaced(url)
        yield
        if not tree.found:
            origin = urls.origin(tree.own_files[0].url)
            async for _ in self._guess([f"{origin}/{name}" for name in USUAL_NAMES]):
                yield


def why_none_was_read(start: str, files: list[SitemapFile]) -> str:
    for file in filter(_may_be_a_sitemap, files):
        is_start_page = file.url == start and file.reason == Reason.NOT_A_SITEMAP
        if SITEMAP_NAME.search(start) or not is_start_page:
            cause = file.detail if file.url in file.detail else f"{file.url}: {file.detail}"
            return f"no sitemap could be read: {cause}"
    tried = f" ({files[0].url}: {files[0].detail})" if files else ""
    return (
        f"no sitemap was found for {start} in robots.txt or under the usual names{tried}: give its URL, or "
        f"follow links: sitecrawl crawl {shlex.quote(start)} --follow-links (in Scrapy: -a follow_links=true)"
    )


def _may_be_a_sitemap(unread: SitemapFile) -> bool:
    return hides_pages(unread) or unread.http_status == 401


def _folder(url: str) -> str:
    path = urls.path(url).partition("#")[0].partition("?")[0]
    folder, _, name = path.rpartition("/")
    # People write example.com/docs for the folder /docs/.
    return f"/{name}/" if name and not folder and "." not in name else folder + "/"
