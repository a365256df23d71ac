"""Which URLs the sitemap lists: the rule for one page, public URLs, and the sorted list."""

import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sitecrawl import urls
from sitecrawl.config.publication import DeclaredPage
from sitecrawl.dates import read_date
from sitecrawl.fetch.robots import is_noindex
from sitecrawl.release.settings import Settings
from sitecrawl.release.sitemap_xml import Url
from sitecrawl.store import Page, Range, SiteStore, batched
from sitecrawl.store.plan import LINKS, LOCAL_FILE
from sitecrawl.store.records import IN_THE_SITEMAP

MAIN = ""  # in place of a host: the site's own sitemap
MAX_IMAGES = 1000  # for one URL; Google's limit
# Ranks, best first: the page at the loc itself, the same path on the www or http form of its origin,
# a page that names the loc as canonical, and a page that a site file declares.
ITSELF, SAME_PATH, BY_CANONICAL, DECLARED = range(4)
NOINDEX = "noindex"
OTHER_ORIGIN = "canonical_other_origin"
TOO_LONG = "url_too_long"

_ABSOLUTE = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*+):(?://(?:[^/?#\\]*@)?([^/?#]*))?").match
_LANGUAGE = re.compile(r"x-default|[a-z]{2,3}(?:-[a-z0-9]{2,8})*", re.IGNORECASE | re.ASCII).fullmatch
_NEARLY_NOINDEX = re.compile(r"\bno[-_ ]?index\b|^\W*none\b", re.IGNORECASE).search
_NOT_ENCODED = re.compile(r"\s|%(?![0-9A-Fa-f]{2})|(?<!//)\[").search

Warn = Callable[[str, str, str], None]  # takes a code, the URL or route concerned, and a message


# The rule


class Decision(NamedTuple):
    loc: str = ""
    left_out: str = ""  # why there is no loc


def decide(base: str, route: str, canonical: str, robots: str) -> Decision:
    """The one rule for declared and crawled pages alike. `base` has no trailing slash."""
    if robots and is_noindex(robots):
        return Decision(left_out=NOINDEX)
    origin = canonical and _written_origin(canonical)
    if origin and origin != _written_origin(base):
        return Decision(left_out=OTHER_ORIGIN)
    loc = canonical if origin else base + route
    return Decision(loc) if len(loc) <= urls.MAX_URL_LENGTH else Decision(left_out=TOO_LONG)


def _written_origin(url: str) -> str:
    """The scheme, host and port as written, in lower case. Empty for a relative URL."""
    found = _ABSOLUTE(url)
    return f"{found[1]}://{found[2] or ''}".lower() if found else ""


# Public URLs


def crawled_origin(site: SiteStore) -> str:
    """The origin with most live pages, else with most files. Ties go alphabetically."""
    for state in IN_THE_SITEMAP:
        counts, above = {}, ""
        while first := next(site.pages.scan(["url"], batch_size=1, state=state, url=Range(above)), None):
            origin, last = urls.origin(first.url), urls.end_of_origin(first.url)
            counts[origin], above = site.pages.count(state=state, url=Range(above, last)), last
        if counts:
            return min(counts, key=lambda origin: (-counts[origin], origin))
    return ""


class Addresses:
    """Maps crawled URLs to public ones. The crawled origin, with or without www and https, is the base."""

    def __init__(self, base: str, crawled_origin: str) -> None:
        self.base = base
        normal = urls.normalize(base)
        self.public_origin = urls.origin(normal)
        self._base_path = normal.removeprefix(self.public_origin).rstrip("/")
        self._origins = urls.twin_origins(crawled_origin) if crawled_origin else []

    def route(self, url: str) -> str | None:
        """What follows the base in a crawled URL's public form. None if it is on another host."""
        origin = urls.origin(url)
        if origin not in self._origins:
            return None
        path = url.removeprefix(origin)
        below = _after(self._base_path, path) if self._base_path else None
        return _escape_brackets(path if below is None else below)

    def public(self, url: str) -> str:
        """A normalised URL as the generated files name it."""
        if (route := self.route(url)) is not None:
            return self.base + route
        origin = urls.origin(url)
        path = _escape_brackets(url.removeprefix(origin))
        if origin == self.public_origin and not self.base.isascii():  # the same host, but in Punycode
            origin = urls.origin(self.base)
        return origin + path

    def route_of_public(self, url: str) -> str | None:
        """The route of a public URL, if it lies under the base."""
        start = url[: len(self.base)]
        return _after(start, url) if start.lower() == self.base.lower() else None


def _escape_brackets(path: str) -> str:
    """Browsers send brackets as they are, but RFC 3986 and the sitemap schema forbid them in a path."""
    return path.replace("[", "%5B").replace("]", "%5D")


def _after(prefix: str, text: str) -> str | None:
    """What follows a prefix of whole path segments."""
    rest = text[len(prefix) :]
    return rest if text.startswith(prefix) and rest[:1] in ("", "/", "?", "#") else None


# The candidates


class Candidate(NamedTuple):
    """One page's claim to an entry. Of several for a loc, the lowest rank gives the dates and links."""

    host: str
    loc: str
    rank: int
    page: str = ""
    lastmod: str = ""
    images: str = ""  # one a line
    links: Sequence[tuple[str, str, str]] = ()  # hreflang: loc, host and language


def is_published_by_the_site(page: Page) -> bool:
    """Whether one of the site's own sitemaps lists the page. Links and local files do not count."""
    return any(not source.startswith((LINKS, LOCAL_FILE)) for source in page.sources)


class Lister:
    """Puts the declared and the crawled pages through the rule."""

    def __init__(self, settings: Settings, base: str, origin: str, warn: Warn) -> None:
        self._settings = settings
        self._wanted = settings.publication.seo.sitemap
        self._base = base
        self._origin = origin
        self._addresses = Addresses(base, origin)
        self._warn = warn
        self._hides_private = settings.hides_private(origin)
        self._declared: dict[str, Decision] = {}  # by the route as a crawl would spell it

    def candidates(self, site: SiteStore) -> Iterator[Candidate]:
        for page in self._settings.publication.pages:
            decision = decide(self._base, page.route, page.head.canonical_url, page.head.meta.robots)
            self._warn_if_left_out(decision, page.route, page.head.canonical_url, self._base)
            self._declared[_escape_brackets(urls.normalize_escapes(page.route))] = decision
            if decision.loc:
                self._warn_of_mistakes(page, decision.loc)
                yield Candidate(MAIN, decision.loc, DECLARED)

        # What the settings do not ask for is not read, so it stays empty and has no effect.
        optional = {
            "robots": self._settings.respect_noindex,
            "changed_at": self._wanted.lastmod,
            "sources": self._hides_private,
            "hreflang": self._wanted.hreflang and not self._hides_private,
            "listed_alternates": self._wanted.hreflang,
            "images": self._wanted.images and not self._hides_private,
            "listed_images": self._wanted.images,
        }
        columns = ["canonical", *(name for name, wanted in optional.items() if wanted)]
        yield from filter(None, map(self._crawled, site.pages.scan(columns, state=IN_THE_SITEMAP)))

    def _crawled(self, page: Page) -> Candidate | None:
        if self._hides_private and (page.canonical or not is_published_by_the_site(page)):
            return None
        host, base, route = self._place(page.url)
        canonical = page.canonical and self._addresses.public(page.canonical)
        decision = self._declared_for(host, base + route)
        if decision is None:
            decision = decide(base, route, canonical, page.robots)
            self._warn_if_left_out(decision, page.url, page.canonical, base)
            # If the canonical leads to a declared route, the declaration decides there too.
            decision = (canonical and self._declared_for(host, decision.loc)) or decision
        if not decision.loc:
            return None
        rank = ITSELF if urls.origin(page.url) == self._origin else SAME_PATH
        images = page.listed_images.splitlines() + page.images
        hreflang = [line.split(" ", 1) for line in page.listed_alternates.splitlines()] or page.hreflang
        return Candidate(
            host,
            decision.loc,
            rank if decision.loc == base + route else BY_CANONICAL,
            page.url,
            page.changed_at and (read_date(page.changed_at)[0] or ""),
            "\n".join(self._images(images)) if images else "",
            list(self._links(hreflang)) if hreflang else (),
        )

    def _place(self, url: str) -> tuple[str, str, str]:
        """Whose sitemap a crawled URL belongs in, that sitemap's base, and the route."""
        if (route := self._addresses.route(url)) is not None:
            return MAIN, self._base, route
        public = self._addresses.public(url)
        host = MAIN if urls.origin(url) == self._addresses.public_origin else urls.host(url)
        base = urls.origin(public)
        return host, base, public.removeprefix(base)

    def _declared_for(self, host: str, public: str) -> Decision | None:
        route = self._addresses.route_of_public(public) if self._declared and host == MAIN else None
        return None if route is None else self._declared.get(route or "/")

    def _images(self, images: Iterable[str]) -> list[str]:
        public = dict.fromkeys(map(self._addresses.public, filter(None, map(urls.normal_or_empty, images))))
        return [url for url in public if len(url) <= urls.MAX_URL_LENGTH][:MAX_IMAGES]

    def _links(self, hreflang: Iterable[list[str]]) -> Iterator[tuple[str, str, str]]:
        for language, written in hreflang:
            if _LANGUAGE(language) and (url := urls.normal_or_empty(written)):
                host, base, route = self._place(url)
                declared = self._declared_for(host, base + route)
                yield declared.loc if declared else base + route, host, language

    def _warn_of_mistakes(self, page: DeclaredPage, loc: str) -> None:
        """Declared values enter as written, even where the owner probably meant something else."""
        route, robots = page.route, page.head.meta.robots
        if _NEARLY_NOINDEX(unicodedata.normalize("NFKC", robots)):
            message = f'{route} is listed: "{robots}" has no whole, comma-separated token noindex or none'
            self._warn("unclear_robots_value", route, message)
        if _NOT_ENCODED(loc):
            fault = f"a space, % or bracket in {loc} needs percent-encoding"
            self._warn("url_not_encoded", route, f"{route} is listed as written, but {fault}")

    def _warn_if_left_out(self, decision: Decision, page: str, canonical: str, base: str) -> None:
        if decision.left_out == OTHER_ORIGIN:
            cause = f"its canonical {canonical} is not on the scheme and host of {base}"
        elif decision.left_out == TOO_LONG:
            cause = f"its URL would be longer than {urls.MAX_URL_LENGTH:,} characters"
        else:
            return
        self._warn(decision.left_out, page, f"{page} is left out of the sitemap: {cause}")


# The sorted entries

_SCHEMA = """
CREATE TABLE entries (host, loc, rank, page, lastmod, images, PRIMARY KEY (host, loc)) WITHOUT ROWID;
CREATE TABLE links (page, loc, host, language, PRIMARY KEY (page, loc, host, language)) WITHOUT ROWID;
"""
_ADD = """
INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (host, loc) DO UPDATE
SET rank = excluded.rank, page = excluded.page, lastmod = excluded.lastmod, images = excluded.images
WHERE (excluded.rank, excluded.page) < (rank, page)
"""
_RECIPROCAL = """
SELECT link.language, link.loc FROM links link JOIN entries other USING (host, loc)
WHERE link.page = ? AND EXISTS (SELECT 1 FROM links back WHERE back.page = other.page AND back.loc = ?)
ORDER BY 1, 2
"""


class Entries:
    """Sorts candidates and keeps the best for each loc, in a temporary database to keep memory flat."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # on disk, and gone when closed or killed
        self._db.executescript(_SCHEMA)
        self._has_links = False

    def add(self, candidates: Iterable[Candidate]) -> None:
        for batch in batched(candidates):
            self._db.executemany(_ADD, [candidate[:-1] for candidate in batch])
            links = [(candidate.page, *link) for candidate in batch for link in candidate.links]
            self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", links)
            self._has_links |= bool(links)

    def counts(self) -> dict[str, int]:
        """The number of entries for each host."""
        return dict(self._db.execute("SELECT host, count(*) FROM entries GROUP BY host"))

    def last(self, host: str) -> str:
        return str(self._db.execute("SELECT max(loc) FROM entries WHERE host = ?", [host]).fetchone()[0])

    def locs(self, host: str) -> Iterator[str]:
        query = "SELECT loc FROM entries WHERE host = ? ORDER BY loc"
        return (loc for (loc,) in self._db.execute(query, [host]))

    def urls(self, host: str) -> Iterator[Url]:
        query = "SELECT loc, page, lastmod, images FROM entries WHERE host = ? ORDER BY loc"
        for loc, page, lastmod, images in self._db.execute(query, [host]):
            yield Url(loc, lastmod, self._alternates(page, loc) if self._has_links else (), images.split())

    def pages(self) -> Iterator[tuple[str, str, str]]:
        """Each entry's host and loc, and the page that it stands for."""
        return self._db.execute("SELECT host, loc, page FROM entries ORDER BY host, loc")

    def close(self) -> None:
        self._db.close()

    def _alternates(self, page: str, loc: str) -> list[tuple[str, str]]:
        """The hreflang links to listed pages that link back. A page that only names itself gets none."""
        links = self._db.execute(_RECIPROCAL, [page, loc]).fetchall()
        return links if any(target != loc for _, target in links) else []
