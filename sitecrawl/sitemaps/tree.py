"""The sitemap files of a run, breadth first.

A few are downloaded ahead, but they are read in order, so that results never depend on timing.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sitecrawl import urls
from sitecrawl.errors import FetchError, StoppedError
from sitecrawl.fetch.policy import Policy
from sitecrawl.outcomes import Reason
from sitecrawl.sitemaps import Entry, SitemapReader
from sitecrawl.store import FileStatus, SitemapFile
from sitecrawl.store.plan import start_key

MAX_SITEMAPS = 60_000  # the protocol allows 50,000 in one index
DOWNLOADS_AHEAD = 3  # each is held in memory until its turn, and may have 50 MB


@dataclass(frozen=True)
class Download:
    url: str  # after redirects
    body: bytes = b""
    content_type: str = ""
    cut_off: bool = False
    is_diverted: bool = False  # a temporary redirect led to it
    http_status: int = 200
    etag: str = ""
    last_modified: str = ""


def hides_pages(file: SitemapFile) -> bool:
    """Whether pages may be listed that this run did not get to see."""
    return file.has_failed or file.reason in (Reason.HOST, Reason.PATTERN)


class History:
    """What earlier runs found out about the site's sitemaps."""

    def __init__(
        self,
        files: Iterable[SitemapFile] = (),
        starts: Mapping[str, Any] | None = None,
        is_ours: Callable[[str], bool] | None = None,
        hosts: Collection[str] = (),
    ) -> None:
        """`is_ours` tells by its hash whether a file was part of one of our releases."""
        self._hosts = hosts
        self.files = {file.url: file for file in files}
        self.is_ours = is_ours
        self._starts = starts or {}

    def admits(self, arrival: Download) -> bool:
        """Whether the host that a start URL led to is the site's. A temporary redirect adds no new host."""
        return not (arrival.is_diverted and self._hosts) or urls.host(arrival.url) in self._hosts

    def had_sitemap(self, start: str) -> bool:
        key = start_key(start)
        return any(start_key(each) == key and known["has_pages"] for each, known in self._starts.items())

    def roots_of(self, start: str) -> list[str]:
        """The top-level sitemaps that a start URL led to."""
        return list(self._starts.get(start, {}).get("roots", ()))

    def children_of(self, url: str) -> list[str]:
        """The sitemaps that an index listed when it was last read."""
        children = [file for file in self.files.values() if file.parent == url]
        children.sort(key=lambda child: child.number)
        last_run = max((child.run for child in children), default=0)
        return [child.url for child in children if child.run == last_run]


class SitemapTree:
    def __init__(self, policy: Policy, history: History, on_end: Callable[[SitemapFile], None]) -> None:
        """`on_end` gets each file that has been read, has failed or is skipped."""
        self.files: dict[str, SitemapFile] = {}
        self.history = history
        self.reads_own = False
        self._scope = policy.scope
        self._options = policy.options
        self._on_end = on_end
        self._waiting: deque[SitemapFile] = deque()
        self._downloads: dict[str, asyncio.Future[Download | FetchError]] = {}  # in the order of reading
        self._arrived_at: set[str] = set()
        self._tried_out = ""  # the file whose fate `keep` or `discard` will decide
        self._is_start = False  # whether that file is the start URL
        self._replaced: set[str] = set()

    @property
    def found(self) -> bool:
        """Whether any sitemap could be read."""
        return any(file.status in (FileStatus.OK, FileStatus.PARTIAL) for file in self.files.values())

    @property
    def own_files(self) -> list[SitemapFile]:
        return [file for file in self.files.values() if file.reason == Reason.OWN_RELEASE]

    @property
    def has_unread(self) -> bool:
        return bool(self._waiting or self._downloads)

    # Adding files

    def add(self, url: str, parent: SitemapFile | None = None) -> None:
        if url in self.files:
            return
        file = self._new(url, parent)
        if not self._scope.allows_sitemap(url):
            self._skip(file, Reason.HOST, "its host is not in allowed_hosts")
        elif file.depth > (max_depth := self._options.max_depth):
            self._fail(file, FetchError(Reason.MAX_DEPTH, f"deeper than max_depth ({max_depth})"))
        else:
            self._waiting.append(file)

    def add_child(self, index: SitemapFile, child: Entry, *, is_wanted: bool) -> None:
        if child.loc in self.files:
            self._note_cycle(index, child.loc)
        elif len(self.files) >= MAX_SITEMAPS:
            index.status, index.reason = FileStatus.PARTIAL, Reason.TOO_MANY_SITEMAPS
            index.detail = f"a run reads at most {MAX_SITEMAPS:,} sitemaps"
        elif not child.valid:
            self.add_failed(child.loc, FetchError(Reason.SCHEME, "not a valid http or https URL"), index)
        elif not is_wanted:
            self._skip(self._new(child.loc, index), Reason.PATTERN, "left out by the spider's rules")
        else:
            self.add(child.loc, index)

    def add_failed(self, url: str, error: FetchError, parent: SitemapFile | None = None) -> None:
        self._fail(self._new(url, parent), error)

    def add_replaced(self, url: str, parent: SitemapFile | None = None) -> None:
        """Add a sitemap that our release took the place of. Its owner may since have deleted it."""
        if url not in self.files:
            self._replaced.add(url)
            self.add(url, parent)

    def add_local(self, path: Path, base_url: str) -> None:
        download = self._downloads[self._new(f"file:{path.name}").url] = asyncio.Future()
        try:
            with path.open("rb") as file:
                download.set_result(Download(base_url, file.read(self._options.max_sitemap_bytes + 1)))
        except OSError as error:
            download.set_result(FetchError(Reason.NOT_FOUND, error.strerror or str(error)))

    def try_out(self, url: str, *, is_start: bool = False) -> SitemapFile:
        """Add a URL that may well be no sitemap. Once it is read, `keep` or `discard` it."""
        self._tried_out, self._is_start = url, is_start
        self._waiting.append(file := self._new(url))
        return file

    def keep(self, file: SitemapFile) -> None:
        if file.url == self._tried_out:
            self._tried_out = ""
            self._on_end(file)

    def discard(self, file: SitemapFile) -> None:
        self._tried_out = ""
        del self.files[file.url]

    def read_own_files(self) -> None:
        self.reads_own = True
        for file in self.own_files:
            del self.files[file.url]
            if not file.depth:
                self.add(file.url)

    # Downloading and reading them

    def to_request(self) -> Iterator[SitemapFile]:
        while self._waiting and len(self._downloads) < DOWNLOADS_AHEAD:
            file = self._waiting.popleft()
            self._downloads[file.url] = asyncio.Future()
            yield file

    def deliver(self, url: str, result: Download | FetchError) -> None:
        if (download := self._downloads.get(url)) and not download.done():
            download.set_result(result)

    def fail_downloads(self, error: FetchError) -> None:
        for url in self._downloads:
            self.deliver(url, error)

    async def next_download(self) -> tuple[SitemapFile, Download | None]:
        """Wait for the next file. One that has no download has ended."""
        url = next(iter(self._downloads))
        file, result = self.files[url], await self._downloads[url]
        del self._downloads[url]
        if isinstance(result, FetchError):
            self._fail(file, result)
            return file, None
        return file, result

    def open(self, file: SitemapFile, download: Download, *, as_written: bool) -> SitemapReader | None:
        """A file that has no reader has ended; `close` the others after reading."""
        try:
            return self._open(file, download, as_written)
        except FetchError as error:
            self._fail(file, error)
            return None

    def close(self, file: SitemapFile, reader: SitemapReader) -> None:
        file.repairs |= {code: repair._asdict() for code, repair in reader.repairs.items()}
        if not reader.complete:
            _mark_cut_off(file)
        try:
            if file.reason == Reason.CUT_OFF and not file.entries:
                raise FetchError(Reason.CUT_OFF, "it ends before its first entry")
            self._refuse_if_emptied(file)
        except FetchError as error:
            self._fail(file, error)
        else:
            self._end(file, file.status, file.reason, file.detail)

    def _open(self, file: SitemapFile, download: Download, as_written: bool) -> SitemapReader | None:
        is_served = not file.url.startswith("file:")
        if is_served and download.url != file.url:
            file.redirects_to = download.url
        if self._is_start and file.url == self._tried_out and self.history.admits(download):
            self._scope.start_at(download.url)
        if download.url in self._arrived_at:
            self._refuse_if_emptied(file)
            self._skip(file, Reason.REPEATED, f"leads to {download.url}, which was read")
            return None
        reader = SitemapReader(
            download.body,
            download.url,
            max_bytes=self._options.max_sitemap_bytes,
            content_type=download.content_type,
            as_written=as_written,
        )
        is_ours = self.history.is_ours
        if is_served and not self.reads_own and is_ours and is_ours(reader.digest()):
            self._pass_over_own(file)
            return None
        if is_served:
            self._arrived_at.add(download.url)
        file.kind = reader.kind
        if download.cut_off:
            _mark_cut_off(file)
        return reader

    def _pass_over_own(self, file: SitemapFile) -> None:
        """Read in its place what the URL led to before: a redirect's target, or an index's children."""
        earlier = self.history.files.get(file.url)
        file.redirects_to = earlier.redirects_to if earlier else ""
        detail = "it is a file of our own release, so it is read only if nothing else is found"
        self._skip(file, Reason.OWN_RELEASE, detail)
        for url in [file.redirects_to] if file.redirects_to else self.history.children_of(file.url):
            self.add_replaced(url, file)

    def _refuse_if_emptied(self, file: SitemapFile) -> None:
        if file.had_entries and not file.entries and not self._options.allow_mass_removal:
            cause = "it had entries and now has none; allow_mass_removal accepts that"
            raise FetchError(Reason.EMPTIED, cause)
        file.had_entries = file.entries > 0

    def _new(self, url: str, parent: SitemapFile | None = None) -> SitemapFile:
        earlier = self.history.files.get(url)
        file = self.files[url] = SitemapFile(url, had_entries=bool(earlier and earlier.had_entries))
        if parent:
            file.parent, file.depth = parent.url, parent.depth + 1
        return file

    def _fail(self, file: SitemapFile, error: FetchError) -> None:
        if error.reason == Reason.INTERRUPTED:
            raise StoppedError
        file.http_status = error.http_status
        is_deleted = file.url in self._replaced and error.reason in (Reason.NOT_FOUND, Reason.NOT_A_SITEMAP)
        self._end(file, FileStatus.SKIPPED if is_deleted else FileStatus.FAILED, error.reason, str(error))

    def _skip(self, file: SitemapFile, reason: Reason, detail: str) -> None:
        self._end(file, FileStatus.SKIPPED, reason, detail)

    def _end(self, file: SitemapFile, status: FileStatus, reason: Reason, detail: str) -> None:
        file.status, file.reason, file.detail = status, reason, detail
        if status != FileStatus.FAILED and file.url == self._tried_out:
            self._tried_out = ""
        if file.url != self._tried_out:
            self._on_end(file)

    def _note_cycle(self, file: SitemapFile, child: str) -> None:
        ancestor: SitemapFile | None = file
        while ancestor and ancestor.url != child:
            ancestor = self.files.get(ancestor.parent)
        if ancestor:
            file.repairs.setdefault("sitemap_cycle", {"count": 0, "example": child})["count"] += 1


def has_overwritten(files: Collection[SitemapFile]) -> bool:
    """Whether our release stands where a sitemap listed pages, so that the others lack those."""
    indexes = {file.parent for file in files}
    own = (file for file in files if file.reason is Reason.OWN_RELEASE)
    return any(file.had_entries and file.url not in indexes and not file.redirects_to for file in own)


def _mark_cut_off(file: SitemapFile) -> None:
    file.status, file.reason, file.detail = FileStatus.PARTIAL, Reason.CUT_OFF, "it is cut off or damaged"
