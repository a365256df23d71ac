"""The upserts and deletes that keep any copy of a site's chunks exact."""

import heapq
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sitecrawl.config import OPTIONS
from sitecrawl.errors import UsageError
from sitecrawl.search.pages import COLUMNS, PAGES_PER_READ, chunks_of
from sitecrawl.search.records import Chunk, ChunkChange
from sitecrawl.store import Page, Range, SiteStore, State, batched
from sitecrawl.store.records import Version, version_key

LAST_RUN = 999_999_999  # the highest that a version's key can name


def changes(site: SiteStore, limit: int, since: int, *, is_limit_given: bool) -> Iterator[ChunkChange]:
    """Yield what a copy made after run `since` lacks. Any fault in `since` is raised at once."""
    runs = site.runs_after(since or None)
    stream = _Stream(site, limit, settled=int(runs.up_to or 0))
    if not since or not runs.above:
        return stream.everything()
    since = int(runs.above)
    _check_versions(site, since)
    default = OPTIONS["chunk_characters"].default
    later_runs = site.runs.scan(["options"], number=Range(since - 1))
    limits = {run.options.get("chunk_characters", default) for run in later_runs}
    # A reader who gives a size of their own gave it before too, unless the crawls changed theirs.
    return stream.after(since, {limit} if is_limit_given and len(limits) == 1 else {limit, *limits})


def _check_versions(site: SiteStore, since: int) -> None:
    """Only what a page said before can name the chunks that it has lost."""
    changed = site.pages.scan(["changed_in"], changed_in=Range(since), change=["changed", "removed"])
    for batch in batched(changed):
        kept = site.versions.get_many((version_key(page.url, page.changed_in) for page in batch), ["key"])
        if lacking := [page for page in batch if version_key(page.url, page.changed_in) not in kept]:
            raise UsageError(
                f"the store has no record of what {lacking[0].url} said before run {lacking[0].changed_in}; "
                "to start afresh, drop your copy and ask for everything with --since 0"
            )


class _Stream:
    def __init__(self, site: SiteStore, limit: int, settled: int) -> None:
        self._site = site
        self._limit = limit
        self._settled = settled

    def everything(self) -> Iterator[ChunkChange]:
        for page in filter(self._counts, self._site.live_pages()):
            for chunk in self._chunks(page, self._limit).values():
                yield ChunkChange(**vars(chunk), stale=page.stale, op="upsert")

    def after(self, since: int, limits: set[int]) -> Iterator[ChunkChange]:
        """`limits` are the chunk sizes that the copy may have been made with."""
        later = Range(since)
        columns = [*COLUMNS, "live_since", "stale_changed_in"]
        conditions: list[dict[str, Any]] = (
            [{"changed_in": later}, {"stale_changed_in": later}] if len(limits) == 1 else [{}]
        )
        urls = heapq.merge(
            *((page.url for page in self._site.pages.scan(["url"], **where)) for where in conditions),
            (version.url for version in self._site.versions.scan(["url"], replaced_in=later)),
        )
        for batch in batched((url for url, _ in groupby(urls)), PAGES_PER_READ):
            pages = self._site.pages.get_many(batch, columns)
            for url in batch:
                yield from self._of_page(pages.get(url, Page(url)), since, limits)

    def _of_page(self, page: Page, since: int, limits: set[int]) -> Iterator[ChunkChange]:
        """A reader may have stopped halfway through an earlier stream, so its copy may be of any version."""
        keys = Range(version_key(page.url, since), version_key(page.url, LAST_RUN))
        states: list[Page | Version] = [*self._site.versions.scan(key=keys)]
        wanted: dict[str, Chunk] = {}
        if self._counts(page):
            wanted = self._chunks(page, self._limit)
            states.append(page)
        is_new_to_copy = max(page.live_since, page.stale_changed_in) > since
        outdated = set(wanted) if is_new_to_copy else set()
        gone: dict[str, Chunk] = {}
        for held in (self._chunks(state, limit) for state in states for limit in sorted(limits)):
            outdated |= {key for key, chunk in wanted.items() if held.get(key) != chunk}
            gone = {key: chunk for key, chunk in held.items() if key not in wanted} | gone
        for chunk in gone.values():
            yield ChunkChange(**vars(chunk), stale=False, op="delete")
        for key, chunk in wanted.items():
            if key in outdated:
                yield ChunkChange(**vars(chunk), stale=page.stale, op="upsert")

    def _counts(self, page: Page) -> bool:
        """A page that an unfinished run has added may yet turn out to be a copy, and leave no trace."""
        return page.state == State.LIVE and not 0 < self._settled < page.live_since

    def _chunks(self, page: Page | Version, limit: int) -> dict[str, Chunk]:
        if isinstance(page, Version) and page.chunk_ids:  # its text was erased by `forget`
            ids = enumerate(page.chunk_ids)
            return {key: Chunk(key, page.url, page.url, "", [], at, "", [], {}) for at, key in ids}
        return {chunk.id: chunk for chunk in chunks_of(page, self._site.name, limit)}
