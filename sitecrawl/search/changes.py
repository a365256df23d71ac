"""Works out what a copy of a site's chunks lacks.

Our own indexes record a stamp for each page, which `outdated_pages` compares with the store. Anyone else's
copy is known only by the run that it was made after, so `changes_since` goes by the pages' earlier versions.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

from sitecrawl.config import OPTIONS
from sitecrawl.errors import UsageError
from sitecrawl.search.chunking import Chunk, chunks_of, hash_of
from sitecrawl.store import Answer, Page, Range, SiteStore, State, Version, batched
from sitecrawl.store.records import version_key

MAX_ERRORS = 20  # in a SyncResult
MAX_RUN = 999_999_999  # the highest run number that fits in a version's key
PAGES_PER_READ = 50
COLUMNS = (
    *("state", "stale", "live_since", "stale_changed_in", "digest", "title", "description"),
    *("document_id_prefix", "tags", "metadata", "fields", "language", "anchors", "markdown"),
)


@dataclass
class SyncResult:
    """How many chunks a sync wrote, deleted and failed to change, and its first errors."""

    written: int = 0
    deleted: int = 0
    failed: int = 0
    errors: list[str] = field(default_factory=list)

    def add_error(self, error: str) -> None:
        if len(self.errors) < MAX_ERRORS and error not in self.errors:
            self.errors.append(error)

    def add_fatal_error(self, error: Exception) -> None:
        """What ended the sync comes before the errors of single chunks."""
        self.errors = list(dict.fromkeys([str(error), *self.errors]))[:MAX_ERRORS]

    def faults(self) -> list[str]:
        """Empty only if the index is in step."""
        return self.errors or (["some writes failed"] if self.failed else [])


@dataclass(frozen=True)
class ChunkChange(Chunk):
    """One step that brings a copy of a site's chunks up to date."""

    stale: bool
    op: Literal["upsert", "delete"]


def stamp_of(page: Page, settings_hash: str) -> str:
    """What an index records once it holds all of a page. It changes with page, copies and settings."""
    return f"{settings_hash} {page.digest} {hash_of(page.aliases) if page.aliases else ''}"


def copies_in(site: SiteStore, **where: Any) -> dict[str, list[str]]:
    """For each live page, the other URLs that serve its text. An alias that only redirects is not one."""
    copies = defaultdict(list)
    for alias in site.pages.scan(["alias_of"], state=State.ALIAS, answer=Answer.PAGE, **where):
        copies[alias.alias_of].append(alias.url)
    return dict(copies)


def outdated_pages(
    site: SiteStore, settings_hash: str, stamps: Iterable[tuple[str, str]]
) -> Iterator[dict[str, Page | None]]:
    """Yield in batches, by URL, each page that an index must write, or None where it must delete one.

    `stamps` are the index's (URL, stamp) pairs, in URL order. A page's `aliases` are only its copies.
    """
    copies = copies_in(site)

    def with_copies(page: Page) -> Page:
        page.aliases = copies.get(page.url, [])
        return page

    wanted = ((page.url, stamp_of(with_copies(page), settings_hash)) for page in site.live_pages(["digest"]))
    by_url = groupby(heapq.merge(wanted, stamps), key=lambda pair: pair[0])
    # A page is in step if the store and the index both give the same pair for it.
    outdated = (url for url, (first, *others) in by_url if others != [first])
    for urls in batched(outdated, PAGES_PER_READ):
        pages = site.pages.get_many(urls, COLUMNS).values()
        yield dict.fromkeys(urls) | {
            page.url: with_copies(page) for page in pages if page.state == State.LIVE
        }


def changes_since(
    site: SiteStore, since: int | None, max_chars: int, *, is_size_given: bool
) -> Iterator[ChunkChange]:
    """Yield what a copy made after run `since` lacks. A bad `since` raises at once, not on iteration."""
    runs = site.runs_after(since or None)
    stream = _ChangeStream(site, max_chars, last_settled=int(runs.up_to or 0))
    if not since or not runs.above:
        return stream.everything()
    since = int(runs.above)
    _require_versions(site, since)
    default = OPTIONS["chunk_characters"].default
    later_runs = site.runs.scan(["options"], number=Range(since - 1))
    sizes = {run.options.get("chunk_characters", default) for run in later_runs}
    # The copy may have the chunk size of any of those runs. If they agree, a size that is given wins.
    return stream.after(since, {max_chars} if is_size_given and len(sizes) == 1 else {max_chars, *sizes})


def _require_versions(site: SiteStore, since: int) -> None:
    """Refuse if a changed page's earlier version is missing: only that can name the chunks to delete."""
    changed = site.pages.scan(["changed_in"], changed_in=Range(since), change=["changed", "removed"])
    for batch in batched(changed):
        kept = site.versions.get_many((version_key(page.url, page.changed_in) for page in batch), ["key"])
        if lacking := [page for page in batch if version_key(page.url, page.changed_in) not in kept]:
            raise UsageError(
                f"the store has no record of what {lacking[0].url} said before run {lacking[0].changed_in}; "
                "to start afresh, drop your copy and ask for everything with --since 0"
            )


@dataclass
class _ChangeStream:
    site: SiteStore
    max_chars: int
    last_settled: int  # the number of that run, or 0

    def everything(self) -> Iterator[ChunkChange]:
        for page in filter(self._is_settled_live, self.site.live_pages()):
            for chunk in chunks_of(page, self.site.name, self.max_chars):
                yield ChunkChange(**vars(chunk), stale=page.stale, op="upsert")

    def after(self, since: int, sizes: set[int]) -> Iterator[ChunkChange]:
        """`sizes` are the chunk sizes that the copy may have. With several, any page may differ."""
        later = Range(since)
        conditions: list[dict[str, Any]] = (
            [{"changed_in": later}, {"stale_changed_in": later}] if len(sizes) == 1 else [{}]
        )
        urls = heapq.merge(
            *((page.url for page in self.site.pages.scan(["url"], **where)) for where in conditions),
            (version.url for version in self.site.versions.scan(["url"], replaced_in=later)),
        )
        for batch in batched((url for url, _ in groupby(urls)), PAGES_PER_READ):
            pages = self.site.pages.get_many(batch, COLUMNS)
            for url in batch:
                yield from self._changes_of(pages.get(url, Page(url)), since, sizes)

    def _changes_of(self, page: Page, since: int, sizes: set[int]) -> Iterator[ChunkChange]:
        """Compare the page with each of its versions since that run: a half-updated copy may hold any."""
        keys = Range(version_key(page.url, since), version_key(page.url, MAX_RUN))
        versions: list[Page | Version] = [*self.site.versions.scan(key=keys)]
        wanted: dict[str, Chunk] = {}
        if self._is_settled_live(page):
            wanted = self._chunks_by_id(page, self.max_chars)
            versions.append(page)
        needs_all = max(page.live_since, page.stale_changed_in) > since
        outdated = set(wanted) if needs_all else set()
        gone: dict[str, Chunk] = {}
        for held in (self._chunks_by_id(version, size) for version in versions for size in sorted(sizes)):
            outdated |= {key for key, chunk in wanted.items() if held.get(key) != chunk}
            gone = {key: chunk for key, chunk in held.items() if key not in wanted} | gone
        for chunk in gone.values():
            yield ChunkChange(**vars(chunk), stale=False, op="delete")
        for key, chunk in wanted.items():
            if key in outdated:
                yield ChunkChange(**vars(chunk), stale=page.stale, op="upsert")

    def _is_settled_live(self, page: Page) -> bool:
        """False for a page that an unfinished run added: it may prove a duplicate, and leave no version."""
        return page.state == State.LIVE and not 0 < self.last_settled < page.live_since

    def _chunks_by_id(self, page: Page | Version, max_chars: int) -> dict[str, Chunk]:
        if isinstance(page, Version) and page.chunk_ids:  # `forget` erased its text, and kept only the ids
            ids = enumerate(page.chunk_ids)
            return {key: Chunk(key, page.url, page.url, "", [], at, "", [], {}, {}) for at, key in ids}
        return {chunk.id: chunk for chunk in chunks_of(page, self.site.name, max_chars)}
