"""Puts declared and crawled pages through the sitemap's rule."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from sitecrawl import urls
from sitecrawl.config.publication import DeclaredPage
from sitecrawl.dates import read_date
from sitecrawl.release.entries import MAIN, Candidate
from sitecrawl.release.notices import Notices
from sitecrawl.release.rules import OTHER_ORIGIN, TOO_LONG, Addresses, Decision, decide, escape_brackets
from sitecrawl.release.settings import Settings
from sitecrawl.store import Page, Range, SiteStore
from sitecrawl.store.plan import LINKS, LOCAL_FILE
from sitecrawl.store.records import IN_THE_SITEMAP

MAX_IMAGES = 1000  # for one URL; Google's limit
# Whose dates and links an entry carries, best first.
ITSELF, TWIN, BY_CANONICAL, DECLARED = range(4)

_LANGUAGE = re.compile(r"x-default|[a-z]{2,3}(?:-[a-z0-9]{2,8})*", re.IGNORECASE | re.ASCII).fullmatch
_NEARLY_NOINDEX = re.compile(r"\bno[-_ ]?index\b|^\W*none\b", re.IGNORECASE).search
_NOT_ENCODED = re.compile(r"\s|%(?![0-9A-Fa-f]{2})|(?<!//)\[").search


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


def is_published_by_the_site(page: Page) -> bool:
    """Whether one of the site's own sitemaps lists the page. Links and local files do not count."""
    return any(not source.startswith((LINKS, LOCAL_FILE)) for source in page.sources)


class Lister:
    def __init__(self, settings: Settings, base: str, origin: str, notices: Notices) -> None:
        self._settings = settings
        self._wanted = settings.publication.seo.sitemap
        self._base = base
        self._origin = origin
        self._addresses = Addresses(base, origin)
        self._notices = notices
        self._hides_private = settings.hides_private(origin)
        self._declared: dict[str, Decision] = {}  # by the route as a crawl would spell it

    def candidates(self, site: SiteStore) -> Iterator[Candidate]:
        for page in self._settings.publication.pages:
            decision = decide(self._base, page.route, page.head.canonical_url, page.head.meta.robots)
            self._explain(decision, page.route, page.head.canonical_url, self._base)
            self._declared[escape_brackets(urls.normalize_escapes(page.route))] = decision
            if decision.loc:
                self._point_out_slips(page, decision.loc)
                yield Candidate(MAIN, decision.loc, DECLARED)

        # A column that is not read stays empty.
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
            self._explain(decision, page.url, page.canonical, base)
            # Nor may another page's canonical bring back a route that is declared otherwise.
            decision = (canonical and self._declared_for(host, decision.loc)) or decision
        if not decision.loc:
            return None
        rank = ITSELF if urls.origin(page.url) == self._origin else TWIN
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

    def _point_out_slips(self, page: DeclaredPage, loc: str) -> None:
        """Declared values enter as written, even where the owner probably meant something else."""
        route, robots = page.route, page.head.meta.robots
        if _NEARLY_NOINDEX(unicodedata.normalize("NFKC", robots)):
            message = f'{route} is listed: "{robots}" has no whole, comma-separated token noindex or none'
            self._notices.add("unclear_robots_value", route, message)
        if _NOT_ENCODED(loc):
            fault = f"a space, % or bracket in {loc} needs percent-encoding"
            self._notices.add("url_not_encoded", route, f"{route} is listed as written, but {fault}")

    def _explain(self, decision: Decision, page: str, canonical: str, base: str) -> None:
        if decision.left_out == OTHER_ORIGIN:
            cause = f"its canonical {canonical} is not on the scheme and host of {base}"
        elif decision.left_out == TOO_LONG:
            cause = f"its URL would be longer than {urls.MAX_URL_LENGTH:,} characters"
        else:
            return
        self._notices.add(decision.left_out, page, f"{page} is left out of the sitemap: {cause}")
