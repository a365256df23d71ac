"""Which URLs the sitemap lists: the rule for one page, public URLs, and each page's claim to an entry."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple, Self

from sitecrawl import outcomes, urls
from sitecrawl.config.publication import DeclaredPage
from sitecrawl.dates import read_date
from sitecrawl.fetch.robots import is_noindex
from sitecrawl.languages import is_valid_code
from sitecrawl.outcomes import Reason
from sitecrawl.release.settings import Settings
from sitecrawl.store import Not, Page, Range, SiteStore
from sitecrawl.store.plan import LINKS, LOCAL_FILE
from sitecrawl.store.records import IN_THE_SITEMAP, lines

MAIN = ""  # in place of a host: the site's own sitemap
NEWS_AGE = timedelta(days=2)  # Google reads no older news; counted in whole days, as a date may have no time
MAX_IMAGES = 1000  # for one URL; Google's limit
MAX_ALIASES = 100  # that are looked up for one page, which bounds the size of a query
CLOCK_MARGIN = timedelta(days=2)  # a lastmod that is so far ahead is in the future in every time zone
# Ranks, best first: the page at the loc itself, the same path on the www or http form of its origin,
# a page that names the loc as canonical, and a page that a site file declares.
ITSELF, SAME_PATH, BY_CANONICAL, DECLARED = range(4)
NOINDEX = "noindex"
OTHER_ORIGIN = "canonical_other_origin"
TOO_LONG = "url_too_long"
COLUMNS = ["canonical", "lastmod", "changed_at", "listed_extras"]

_ABSOLUTE = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*+):(?://(?:[^/?#\\]*@)?([^/?#]*))?").match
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
        while first := site.pages.first(["url"], state=state, url=Range(above)):
            origin, last = urls.origin(first.url), urls.end_of_origin(first.url)
            counts[origin], above = site.pages.count(state=state, url=Range(above, last)), last
        if counts:
            return min(counts, key=lambda origin: (-counts[origin], origin))
    return ""


class Addresses:
    """Maps crawled URLs to public ones. The crawled origin, with or without www and https, is the base."""

    def __init__(self, base: str, crawled_origin: str) -> None:
        self.base, self.crawled_origin = base, crawled_origin
        normal = base and urls.normalize(base)
        self.public_origin = urls.origin(normal)
        self._base_path = urls.path(normal).rstrip("/")
        self._origins = urls.twin_origins(crawled_origin) if crawled_origin else []

    @classmethod
    def of(cls, site: SiteStore, settings: Settings) -> Self:
        """The base is empty if the site has neither been crawled nor been given one."""
        origin = crawled_origin(site) or settings.start_origin
        return cls(settings.base or origin, origin)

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
    extras: str = ""  # as JSON: see `Url`
    # hreflang: loc, host, language, and the crawled URL if it is the site's own sitemap that says so
    links: Sequence[tuple[str, str, str, str]] = ()


def is_published_by_the_site(page: Page) -> bool:
    """Whether one of the site's own sitemaps lists the page. Links and local files do not count."""
    return any(not source.startswith((LINKS, LOCAL_FILE)) for source in page.sources)


class Lister:
    """Puts the declared and the crawled pages through the rule."""

    def __init__(self, site: SiteStore, settings: Settings, addresses: Addresses, warn: Warn) -> None:
        self._site = site
        self._settings = settings
        self._addresses = addresses
        self._warn = warn
        self._wanted = wanted = settings.publication.seo.sitemap
        self._hides_private = settings.hides_private(addresses.crawled_origin)
        self._declared: dict[str, Decision] = {}  # by the route as a crawl would spell it
        self._missing = {each.url for each in site.uncapped_listings(["url"], link_reason=outcomes.GONE)}
        crawled_at = datetime.fromtimestamp(settings.crawled_at, UTC)
        self._news_since = f"{crawled_at - NEWS_AGE:%Y-%m-%d}"
        self._too_late = f"{crawled_at + CLOCK_MARGIN:%Y-%m-%d}"
        # A column that the settings do not ask for is not read, so it stays empty and has no effect.
        optional = {
            "robots": settings.respect_noindex,
            "sources": self._hides_private or wanted.listed_only,
            "aliases": wanted.listed_only,
            "hreflang": wanted.hreflang and not self._hides_private,
            "listed_alternates": wanted.hreflang is not False,
            "images": wanted.images and not self._hides_private,
            "listed_images": wanted.images is not False,
        }
        self._columns = [*COLUMNS, *(name for name, is_wanted in optional.items() if is_wanted)]

    def candidates(self) -> Iterator[Candidate]:
        base = self._addresses.base
        for page in self._settings.publication.pages:
            decision = decide(base, page.route, page.head.canonical_url, page.head.meta.robots)
            self._warn_if_left_out(decision, page.route, page.head.canonical_url, base)
            self._declared[_escape_brackets(urls.normalize_escapes(page.route))] = decision
            if decision.loc:
                self._warn_of_mistakes(page, decision.loc)
                yield Candidate(MAIN, decision.loc, DECLARED)
        pages = chain(self._site.pages.scan(self._columns, state=IN_THE_SITEMAP), self._unchecked())
        yield from filter(None, map(self._crawled, pages))

    def _unchecked(self) -> Iterator[Page]:
        """The listed URLs that max_pages has so far left unchecked, as their sitemap describes them."""
        for batch in self._site.listings.batches(reason=Reason.CAP, sitemap=Not("")):
            answers = self._site.pages.get_many((listing.url for listing in batch), ["answer"])
            for listing in batch:
                if listing.url not in answers or not answers[listing.url].answer:
                    said = {name: value for name, value in listing.said.items() if name in self._columns}
                    yield Page(listing.url, lastmod=listing.lastmod, sources=[listing.sitemap], **said)

    def _crawled(self, page: Page) -> Candidate | None:
        if self._hides_private and (page.canonical or not is_published_by_the_site(page)):
            return None
        if self._wanted.listed_only and not self._is_listed(page):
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
        rank = ITSELF if urls.origin(page.url) == self._addresses.crawled_origin else SAME_PATH
        extras = self._extras(page)
        return Candidate(
            host,
            decision.loc,
            rank if decision.loc == base + route else BY_CANONICAL,
            page.url,
            self._lastmod(page),
            json.dumps(extras) if extras else "",
            list(self._links(page)),
        )

    def _lastmod(self, page: Page) -> str:
        wanted = self._wanted.lastmod
        if not (page.listed_extras.get("is_dated") if wanted is None else wanted):
            return ""
        date = page.changed_at or (page.lastmod if page.lastmod < self._too_late else "")
        return (date and read_date(date)[0]) or ""

    def _is_listed(self, page: Page) -> bool:
        """A listed URL that is only an alias stands for the page that it leads to."""
        aliases = self._site.pages.scan(["sources"], url=page.aliases[:MAX_ALIASES]) if page.aliases else ()
        return any(map(is_published_by_the_site, chain([page], aliases)))

    def _extras(self, page: Page) -> dict[str, Any]:
        said, wanted = page.listed_extras, self._wanted
        extras: dict[str, Any] = {
            name: said[name]
            for name in ("changefreq", "priority")
            if name in said and getattr(wanted, name) is not False
        }
        if (page.listed_images or page.images) and (images := self._images(page)):
            extras["images"] = images
        if "videos" in said and wanted.video is not False:
            extras["videos"] = list(map(self._with_public_urls, said["videos"]))
        is_news = "news" in said and str(said["news"].get("publication_date")) >= self._news_since
        if is_news and wanted.news is not False:
            extras["news"] = said["news"]
        return extras

    def _place(self, url: str) -> tuple[str, str, str]:
        """Whose sitemap a crawled URL belongs in, that sitemap's base, and the route."""
        if (route := self._addresses.route(url)) is not None:
            return MAIN, self._addresses.base, route
        public = self._addresses.public(url)
        host = MAIN if urls.origin(url) == self._addresses.public_origin else urls.host(url)
        base = urls.origin(public)
        return host, base, public.removeprefix(base)

    def _declared_for(self, host: str, public: str) -> Decision | None:
        route = self._addresses.route_of_public(public) if self._declared and host == MAIN else None
        return None if route is None else self._declared.get(route or "/")

    def _images(self, page: Page) -> list[dict[str, Any]]:
        described = {str(image.get("loc")): image for image in page.listed_extras.get("images", ())}
        images: dict[str, dict[str, Any]] = {}
        for written in (*lines(page.listed_images), *page.images):
            url = urls.normal_or_empty(written)
            loc = url and self._addresses.public(url)
            if loc and len(loc) <= urls.MAX_URL_LENGTH and url not in self._missing:
                images.setdefault(loc, described.get(written, {}) | {"loc": loc})
        return list(images.values())[:MAX_IMAGES]

    def _with_public_urls(self, video: dict[str, Any]) -> dict[str, Any]:
        locs = {
            name: urls.normal_or_empty(str(value)) for name, value in video.items() if name.endswith("_loc")
        }
        return video | {name: self._addresses.public(url) for name, url in locs.items() if url}

    def _links(self, page: Page) -> Iterator[tuple[str, str, str, str]]:
        listed = [line.rsplit(" ", 1) for line in lines(page.listed_alternates)]
        for language, written in listed or page.hreflang:
            if is_valid_code(language) and (url := urls.normal_or_empty(written)):
                host, base, route = self._place(url)
                if declared := self._declared_for(host, base + route):
                    yield declared.loc, host, language, ""
                else:
                    yield base + route, host, language, url if listed else ""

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
