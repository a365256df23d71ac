"""The Python API. The commands read through it too."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sitecrawl import search
from sitecrawl.config import Options, load_options, site_of
from sitecrawl.config.logins import OF_A_CRAWL
from sitecrawl.errors import Exit, UsageError
from sitecrawl.memory import check_store, recall
from sitecrawl.search import ChunkChange, Hit
from sitecrawl.search.query import parse_query
from sitecrawl.site.explanations import explain
from sitecrawl.site.history import changes_in
from sitecrawl.site.lookup import find_page, find_site, find_url, site_names
from sitecrawl.site.starts import as_last_run, from_path
from sitecrawl.store import SiteStore, Store, open_store
from sitecrawl.values import Change, Explanation, Page, Report

if TYPE_CHECKING:
    from sitecrawl.runner import Crawl

T = TypeVar("T")
Start = str | PathLike[str] | None

logger = logging.getLogger(__name__)


class _Searchable:
    """What `Site` and `Sites` share."""

    _names: list[str]  # empty for all the sites of the store
    _options: Options

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        tags: Sequence[str] = (),
        under: str = "",
        where: Mapping[str, Any] | None = None,
    ) -> list[Hit]:
        """The best chunks, best first, of the pages that pass the filters.

        They must have all of `tags`, lie under the path `under`, and have each field's value in `where`.
        A site that cannot be searched is left out with a warning, unless none can.
        """
        parsed = parse_query(query, tags, under, where)
        with ExitStack() as stack:
            hits, errors = search.search_sites(self._open_all(stack), self._options, parsed, limit)
        for error in errors:
            logger.warning("This search left out %s", error)
        return hits

    def _open_all(self, stack: ExitStack) -> dict[str, SiteStore | None]:
        """The sites by name. A search server needs no store, so with one an unknown site is None."""
        has_server = search.remote.is_configured(self._options)
        try:
            store = stack.enter_context(self._open_store())
        except UsageError:
            if has_server and self._names:
                return dict.fromkeys(self._names)
            raise
        known = site_names(store)
        sites: dict[str, SiteStore | None] = {}
        for name in self._names or known:
            try:
                site = find_site(store, name, known)
                sites[site.name] = site
            except UsageError:
                if not has_server:
                    raise
                sites[name] = None
        return sites

    def _open_store(self) -> Store:
        for name in self._names:
            check_store(self._options.model_copy(update={"site": name}))
        return open_store(self._options.store_location, create=False)


class Site(_Searchable):
    """One site in a store. It keeps nothing open, and can be shared between threads.

    `name` is the site's name or URL; without it, the site file or the environment names the site. `options`
    are any of the command's, such as `out`, `store` and `config`, and hold for every call.
    """

    def __init__(self, name: str | None = None, **options: Any) -> None:
        if name and "/" in name:
            with suppress(ValueError):  # it is then refused as a name
                name = site_of(name)
        self._arguments = _as_arguments(options) | ({"site": name} if name else {})
        self._options = load_options(self._arguments, unneeded=OF_A_CRAWL)
        self.name = self._options.site_name
        self._names = [self.name]

    def __repr__(self) -> str:
        return f"Site({self.name!r})"

    def crawl(self, start: Start = None, /, **options: Any) -> Report:
        """Crawl from a URL, or the `Path` of a sitemap, URL list or built site. Else repeat the last crawl.

        A run that fails is a report like any other. Bad options raise a UsageError.
        """
        return _run(*self._prepare(start, options))

    async def acrawl(self, start: Start = None, /, **options: Any) -> Report:
        """The same for asyncio. Cancelling it stops the run, which the next crawl resumes."""
        crawl, checked = await asyncio.to_thread(self._prepare, start, options)
        with ThreadPoolExecutor(1) as thread:
            running = asyncio.wrap_future(thread.submit(_run, crawl, checked))
            try:
                return await asyncio.shield(running)
            finally:
                crawl.stop.set()
                await asyncio.wait([running])

    def pages(self) -> Iterator[Page]:
        """The live pages, in the order of their URLs."""
        return self._stream(lambda site: (Page.from_record(page) for page in site.live_pages()))

    def page(self, url: str) -> Page | None:
        """The live page at a URL or path, or the one that it is an alias of."""
        with self._open() as site:
            page = find_page(site, url)
        return Page.from_record(page) if page else None

    def changes(self, since: int | None = None, *, diff: bool = False) -> Iterator[Change]:
        """The pages that the latest run added, changed or removed, or all runs after run `since`."""
        return self._stream(lambda site: changes_in(site, site.runs_after(since), diff=diff))

    def explain(self, url: str) -> Explanation:
        """Where a URL or path was found, what happened to it, and why. Raises if no run has met it."""
        with self._open() as site:
            return explain(site, find_url(site, url))

    def chunks(self, since: int | None = None) -> Iterator[ChunkChange]:
        """Every search chunk, or the upserts and deletes that follow run `since`."""
        return self._stream(lambda site: search.chunks(site, self._options, since))

    def _prepare(self, start: Start, options: dict[str, Any]) -> tuple["Crawl", Options]:
        from sitecrawl.crawl.session import check_options
        from sitecrawl.runner import Crawl  # slow to import, and reading does without

        if place := next((name for name in ("site", "out", "store") if name in options), None):
            raise UsageError(f"{place}: give it to Site(), so that reading finds what is crawled")
        start = start or options.pop("url", None)
        arguments = self._arguments | _as_arguments(options) | {"site": self.name}
        if isinstance(start, PathLike):
            arguments = from_path(Path(start), arguments)
        else:
            arguments = arguments | {"url": start} if start else as_last_run(arguments)
        checked = recall(load_options(arguments))
        check_options(checked)
        return Crawl(arguments), checked

    @contextmanager
    def _open(self) -> Iterator[SiteStore]:
        with self._open_store() as store:
            yield find_site(store, self.name)

    def _stream(self, read: Callable[[SiteStore], Iterable[T]]) -> Iterator[T]:
        """`read` raises now, not on iteration. The store stays open until its values are used up."""

        def values() -> Iterator[Any]:
            with self._open() as site:
                found = read(site)
                yield None
                yield from found

        stream = values()
        next(stream)
        return stream


class Sites(_Searchable):
    """Several sites of one store, or all of them if none is named, to be searched as one."""

    def __init__(self, *names: str, **options: Any) -> None:
        self._names = [Site(name, **options).name for name in names]
        self._options = load_options(_as_arguments(options), unneeded=OF_A_CRAWL)


def _run(crawl: "Crawl", options: Options) -> Report:
    from sitecrawl.runner import Runner

    with closing(Runner()) as runner:  # a new one, which has the caller's present folder and environment
        report = runner.report(crawl, options)
    if report["exitCode"] == Exit.USAGE:
        raise UsageError(report["errors"][0])
    return Report.from_dict(report)


def _as_arguments(options: dict[str, Any]) -> dict[str, Any]:
    return {name: fspath(value) if isinstance(value, PathLike) else value for name, value in options.items()}
