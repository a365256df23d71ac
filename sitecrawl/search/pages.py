"""A page's chunks, and how to tell which pages an index lacks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from sitecrawl.search.records import Chunk, hash_of
from sitecrawl.search.sections import Section, sections_of
from sitecrawl.search.splitting import split
from sitecrawl.store import Page, SiteStore, State
from sitecrawl.store.records import Version

CHUNKING_VERSION = 2  # raise it when the same page would give other chunks
PAGES_PER_READ = 50
MAX_TITLE = 500  # it is repeated in every chunk
FRAGMENT_MARKS = "!$&'()*+,;=:@/?"  # RFC 3986 allows these as they are
COLUMNS = (
    *("state", "stale", "digest", "title", "description"),
    *("document_id_prefix", "tags", "metadata", "anchors", "markdown"),
)


def chunks_of(page: Page | Version, site_name: str, limit: int) -> Iterator[Chunk]:
    """An id names a place under a heading path, so an edit in one section moves no id in another."""
    prefix = f"{page.document_id_prefix}-" if page.document_id_prefix else ""
    title = page.title[:MAX_TITLE]
    sections = sections_of(page.markdown, page.anchors)
    parts = [(section, text) for section in sections for text in split(section.blocks, limit)]
    if title and not parts:
        parts = [(Section((), "", []), "")]
    seen: Counter[tuple[str, ...]] = Counter()
    for position, (section, text) in enumerate(parts):
        seen[section.headings] += 1
        yield Chunk(
            id=prefix + hash_of(site_name, page.url, section.headings, seen[section.headings]),
            url=page.url,
            link=_link(page.url, section.fragment),
            title=title,
            headings=list(section.headings),
            position=position,
            text=text,
            tags=page.tags,
            metadata=page.metadata,
        )


def _link(url: str, fragment: str) -> str:
    """A hash route has used up the fragment."""
    return f"{url}#{quote(fragment, safe=FRAGMENT_MARKS)}" if fragment and "#" not in url else url


def stamp_of(page: Page, settings: str) -> str:
    """What an index notes once it holds all of a page."""
    return f"{settings} {page.digest}"


def differing(site: SiteStore, settings: str, held: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The URLs at which an index differs from the live pages. `held` is its (URL, stamp) pairs, by URL."""
    pairs = iter(held)
    pair = next(pairs, None)
    for page in site.live_pages(["digest"]):
        while pair and pair[0] < page.url:
            yield pair[0]
            pair = next(pairs, None)
        if pair != (page.url, stamp_of(page, settings)):
            yield page.url
        if pair and pair[0] == page.url:
            pair = next(pairs, None)
    while pair:
        yield pair[0]
        pair = next(pairs, None)


def live_among(site: SiteStore, urls: list[str]) -> dict[str, Page]:
    pages = site.pages.get_many(urls, COLUMNS)
    return {url: page for url, page in pages.items() if page.state == State.LIVE}
