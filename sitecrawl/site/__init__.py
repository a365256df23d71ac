"""The Python API. The command, the HTTP API and the MCP server read through it too."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sitecrawl import search
from sitecrawl.config import Options, load_options, site_of
from sitecrawl.config.logins import OF_A_CRAWL
from sitecrawl.errors import Exit, UsageError
from sitecrawl.memory import recall
from sitecrawl.search import ChunkChange, Hit
from sitecrawl.site.history import changes_in, explain
from sitecrawl.site.lookup import find_page, find_site, find_url, site_names
from sitecrawl.site.starts import as_last_run, from_path
from sitecrawl.store import SiteStore, Store, open_store
from sitecrawl.values import Change, Explanation, Page, Report

if TYPE_CHECKING:
    from sitecrawl.runner import Crawl

T = TypeVar("T")
Start = str | PathLike[str] | None

logger = logging.getLogger(__name__)


class Site:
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
        With a search server, it needs no store.
        """
        with self._open_to_search() as [site]:
            return search.search(site, self._options, query, limit=limit, tags=tags, under=under, where=where)

    def chunks(self, since: int | None = None) -> Iterator[ChunkChange]:
        """Every search chunk, or the upserts and deletes that follow run `since`."""
        return self._stream(lambda site: search.chunks(site, self._options_of(site), since))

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
        with open_store(self._options.store_location, create=False) as store:
            yield find_site(store, self.name)

    def _open_to_search(self) -> AbstractContextManager[list[SiteStore | str]]:
        return _open_to_search(self._options, [self.name])

    def _options_of(self, site: SiteStore) -> Options:
        return self._options.model_copy(update={"site": site.name})

    def _stream(self, read: Callable[[SiteStore], Iterable[T]]) -> Iterator[T]:
        """Raise now if `read` does, and keep the store open for as long as the values are wanted."""

        def values() -> Iterator[Any]:
            with self._open() as site:
                found = read(site)
                yield None
                yield from found

        stream = values()
        next(stream)
        return stream


class Sites:
    """Several sites of one store, or all of them if none is named, to be searched as one."""

    def __init__(self, *names: str, **options: Any) -> None:
        self.names = list(dict.fromkeys(Site(name, **options).name for name in names))
        self._options = load_options(_as_arguments(options), unneeded=OF_A_CRAWL)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        tags: Sequence[str] = (),
        under: str = "",
        where: Mapping[str, Any] | None = None,
    ) -> list[Hit]:
        """As `Site.search`. A site that cannot be searched is left out with a warning, unless none can."""
        parsed = search.parse_query(query, tags, under, where)
        with _open_to_search(self._options, self.names) as sites:
            hits, errors = search.search_sites(sites, self._options, parsed, limit)
        for error in errors:
            logger.warning("This search left out %s", error)
        return hits


class ServedSite(Site):
    """For reading in a server, which has its store open and its options loaded already."""

    def __init__(self, site: SiteStore, options: Options) -> None:
        self.name, self._site, self._options = site.name, site, options

    @contextmanager
    def _open(self) -> Iterator[SiteStore]:
        yield self._site

    def _open_to_search(self) -> AbstractContextManager[list[SiteStore | str]]:
        return nullcontext([self._site])


@contextmanager
def _open_to_search(options: Options, names: list[str]) -> Iterator[list[SiteStore | str]]:
    """The named sites, or else all. One that the store lacks stays a name, if a search server may have it."""
    has_server = search.remote.is_configured(options)
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(options.store_location, create=False))
        except UsageError:  # there is none
            if not (has_server and names):
                raise
            yield [*names]
        else:
            known = site_names(store)
            yield [_stored_or_name(store, name, known, has_server) for name in names or known]


def _stored_or_name(store: Store, name: str, known: list[str], has_server: bool) -> SiteStore | str:
    with suppress(UsageError) if has_server else nullcontext():
        return find_site(store, name, known)
    return name


def _run(crawl: "Crawl", options: Options) -> Report:
    from sitecrawl.runner import Runner

    with closing(Runner()) as runner:  # a new one, which has the caller's present folder and environment
        report = runner.report(crawl, options)
    if report["exitCode"] == Exit.USAGE:
        raise UsageError(report["errors"][0])
    return Report.from_dict(report)


def _as_arguments(options: dict[str, Any]) -> dict[str, Any]:
    return {name: fspath(value) if isinstance(value, PathLike) else value for name, value in options.items()}
