"""From a start URL to every page entry: finds the sitemaps, and walks them breadth first."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.errors import FetchError
from sitecrawl.fetch.robots import Robots
from sitecrawl.fetch.scope import Scope
from sitecrawl.sources.sitemaps import Entry, SitemapReader
from sitecrawl.store import SitemapFile, batched

MAX_SITEMAPS = 60_000  # the protocol allows 50,000 in one index
DOWNLOADS_AHEAD = 3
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
NO_ANSWER = ("connection", "timeout", "host_down", "private_address")


@dataclass(frozen=True)
class Download:
    url: str  # after redirects
    body: bytes = b""
    content_type: str = ""
    cut_off: bool = False


class Client(Protocol):
    """What discovery needs from the crawler. Fetching raises FetchError."""

    async def fetch(self, url: str) -> Download: ...

    async def locate(self, url: str) -> str:
        """Where a URL leads, whatever is there."""

    async def robots_for(self, url: str) -> Robots: ...

    def follows(self, child: Entry) -> bool: ...

    def filter_entries(self, entries: Iterable[Entry]) -> Iterable[tuple[Entry, bool]]:
        """Pair each entry with whether it is wanted."""

    async def take(self, file: SitemapFile, pages: list[tuple[Entry, bool]]) -> None: ...

    def has_read(self, file: SitemapFile) -> None: ...


class Discovery:
    def __init__(
        self,
        client: Client,
        scope: Scope,
        options: Options,
        had_entries: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.files: dict[str, SitemapFile] = {}
        self.searched = ""  # the origin at which sitemaps were looked for, unless the start URL was one
        self.is_named = False  # whether its robots.txt named any
        self._client = client
        self._scope = scope
        self._options = options
        self._had_entries = had_entries
        self._queue: deque[SitemapFile] = deque()
        self._arrived_at: set[str] = set()

    @property
    def found(self) -> bool:
        """Whether any sitemap could be read."""
        return any(file.status in ("ok", "partial") for file in self.files.values())

    async def resolve(self, address: str) -> str:
        """Give a bare domain the scheme that answers."""
        if "://" in address:
            return address
        try:
            await self._client.locate(urls.origin(f"https://{address}") + "/robots.txt")
        except FetchError as error:
            # A bad certificate is no reason to go without one.
            if error.reason in ("connection", "timeout") and "CERTIFICATE" not in str(error):
                return urls.normalize(f"http://{address}")
        return urls.normalize(f"https://{address}")

    async def start_at(self, start: str) -> None:
        """Read all that a start URL leads to."""
        self._scope.start_at(start)
        path = start.removeprefix(urls.origin(start))
        if path == "/":
            await self._search(await self._home(start), start)
        elif path.lower() == "/robots.txt":
            with suppress(FetchError):
                self._scope.start_at(await self._client.locate(start))
            await self._search(urls.origin(start) + "/")
        elif start not in self.files:
            await self._read_start(start)

    async def _home(self, start: str) -> str:
        with suppress(FetchError):
            robots = await self._client.robots_for(start)
            if not self._options.respect_robots_txt or robots.allows(start):
                home = await self._client.locate(start)
                self._scope.start_at(home)
                return urls.origin(home) + "/"
        return start

    async def _read_start(self, start: str) -> None:
        file = self._add(start)
        arrived = await self._read(file, asyncio.ensure_future(self._client.fetch(start)), is_start=True)
        if file.reason != "not_a_sitemap":
            await self._walk()
        elif SITEMAP_NAME.search(start):
            self._client.has_read(file)
            await self._search(urls.origin(arrived) + "/")
        else:
            del self.files[start]
            folder = _folder(arrived)
            self._scope.folder = folder if folder != "/" else ""
            await self._search(urls.origin(arrived) + folder)
            if not self.found:
                self.files.setdefault(start, file)

    async def _search(self, base: str, *also: str) -> None:
        """Read the sitemaps that robots.txt names and, failing those, the first of the usual names."""
        self.searched = urls.origin(base)
        root = self.searched + "/"
        if base != root:  # documentation hosts keep a sitemap in each project's folder
            await self._guess([base + USUAL_NAMES[0]])
        try:
            for url in (await self._client.robots_for(root)).sitemaps:
                self.is_named = True
                self._enqueue(url)
        except FetchError as error:
            self._end(self._add(root + "robots.txt"), "failed", error.reason, str(error))
        await self._walk()
        if not self.found:
            await self._guess([*(root + name for name in USUAL_NAMES), *also])

    async def _guess(self, candidates: list[str]) -> None:
        for url in (url for url in candidates if url not in self.files):
            file = self._add(url)
            await self._read(file, asyncio.ensure_future(self._client.fetch(url)), is_guess=True)
            if file.status != "failed":
                await self._walk()
                if self.found:
                    return
            elif file.reason in (*NO_ANSWER, "too_large", "cut_off", "emptied"):
                self._client.has_read(file)
                if file.reason in NO_ANSWER:
                    return
            elif url == candidates[0] and file.reason != "not_found":
                # Storage buckets answer 403 for what is missing, but a 5xx may hide the real sitemap.
                self._end(file, "failed" if "HTTP 5" in file.detail else "skipped", file.reason, file.detail)
            else:
                del self.files[url]

    async def _walk(self) -> None:
        """Download a few files ahead, but read them in order, so that results never depend on timing."""
        ahead: dict[str, asyncio.Future[Download]] = {}
        try:
            while self._queue:
                for file in islice(self._queue, DOWNLOADS_AHEAD):
                    if file.url not in ahead:
                        ahead[file.url] = asyncio.ensure_future(self._client.fetch(file.url))
                file = self._queue.popleft()
                await self._read(file, ahead.pop(file.url))
        finally:
            for download in ahead.values():
                download.cancel()

    async def _read(
        self,
        file: SitemapFile,
        pending: asyncio.Future[Download],
        *,
        is_start: bool = False,
        is_guess: bool = False,
    ) -> str:
        """Read one file and return the URL at which it was found."""
        arrived = file.url
        try:
            download = await pending
            arrived = download.url
            if is_start:
                self._scope.start_at(arrived)
            if arrived in self._arrived_at:
                self._refuse_if_emptied(file)
                self._end(file, "skipped", "repeated", f"leads to {arrived}, which was read")
                return arrived
            await self._parse(file, download)
        except FetchError as error:
            if error.reason == "interrupted":
                raise
            file.status, file.reason, file.detail = "failed", error.reason, str(error)
            if is_guess or (is_start and error.reason == "not_a_sitemap"):
                return arrived  # the caller knows whether that is a fault
        self._client.has_read(file)
        return arrived

    async def _parse(self, file: SitemapFile, download: Download) -> None:
        limit = self._options.max_sitemap_bytes
        reader = SitemapReader(
            download.body, download.url, max_bytes=limit, content_type=download.content_type
        )
        self._arrived_at.add(download.url)
        file.kind = reader.kind
        for pages in batched(self._pages(file, reader), 2000):
            await self._client.take(file, pages)
        for code, repair in reader.repairs.items():
            file.repairs[code] = {"count": repair.count, "example": repair.example}
        if download.cut_off or not reader.complete:
            if not file.entries:
                raise FetchError("cut_off", "it ends before its first entry")
            file.status, file.reason, file.detail = "partial", "cut_off", "it is cut off or damaged"
        self._refuse_if_emptied(file)

    def _refuse_if_emptied(self, file: SitemapFile) -> None:
        if file.had_entries and not file.entries and not self._options.allow_mass_removal:
            raise FetchError("emptied", "it had entries and now has none; allow_mass_removal accepts that")
        file.had_entries = file.entries > 0

    def _pages(self, file: SitemapFile, reader: SitemapReader) -> Iterator[tuple[Entry, bool]]:
        for entry, wanted in self._client.filter_entries(reader):
            file.entries += 1
            if not entry.is_sitemap:
                yield entry, wanted
            elif entry.loc in self.files:
                self._note_cycle(file, entry.loc)
            elif len(self.files) >= MAX_SITEMAPS:
                file.status, file.reason = "partial", "too_many_sitemaps"
                file.detail = f"a run reads at most {MAX_SITEMAPS:,} sitemaps"
            elif not entry.valid:
                self._end(self._add(entry.loc, file), "failed", "scheme", "not a valid http or https URL")
            elif not (wanted and self._client.follows(entry)):
                self._end(self._add(entry.loc, file), "skipped", "pattern", "left out by the spider's rules")
            else:
                self._enqueue(entry.loc, file)

    def _enqueue(self, url: str, parent: SitemapFile | None = None) -> None:
        if url in self.files:
            return
        file = self._add(url, parent)
        if not self._scope.allows_sitemap(url):
            self._end(file, "skipped", "host", "its host is not in allowed_hosts")
        elif file.depth > self._options.max_depth:
            self._end(file, "failed", "max_depth", f"deeper than max_depth ({self._options.max_depth})")
        else:
            self._queue.append(file)

    def _add(self, url: str, parent: SitemapFile | None = None) -> SitemapFile:
        file = self.files[url] = SitemapFile(url, had_entries=self._had_entries(url))
        if parent:
            file.parent, file.depth = parent.url, parent.depth + 1
        return file

    def _end(self, file: SitemapFile, status: str, reason: str, detail: str) -> None:
        file.status, file.reason, file.detail = status, reason, detail
        self._client.has_read(file)

    def _note_cycle(self, file: SitemapFile, child: str) -> None:
        ancestor: SitemapFile | None = file
        while ancestor and ancestor.url != child:
            ancestor = self.files.get(ancestor.parent)
        if ancestor:
            file.repairs.setdefault("sitemap_cycle", {"count": 0, "example": child})["count"] += 1


def hides_pages(file: SitemapFile) -> bool:
    """Whether pages may be listed that this run did not get to see."""
    return file.status in ("failed", "partial") or file.reason in ("host", "pattern")


def why_none_was_read(start: str, files: list[SitemapFile]) -> str:
    if hidden := next((file for file in files if hides_pages(file) or "HTTP 401" in file.detail), None):
        return f"no sitemap could be read: {hidden.url}: {hidden.detail}"
    tried = f" ({files[0].url}: {files[0].detail})" if files else ""
    return f"no sitemap was found for {start} in robots.txt or under the usual names{tried}: give its URL"


def _folder(url: str) -> str:
    path = url.removeprefix(urls.origin(url)).partition("?")[0]
    folder, _, name = path.rpartition("/")
    # People write example.com/docs for the folder /docs/.
    return f"/{name}/" if name and not folder and "." not in name else folder + "/"
