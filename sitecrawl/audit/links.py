"""Checks of links: broken and redirected ones, orphan pages, and linked pages that no sitemap lists."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

from sitecrawl import urls
from sitecrawl.audit.findings import Collector
from sitecrawl.audit.site import AuditedSite, describe_hops
from sitecrawl.fetch.robots import Robots
from sitecrawl.links import ASSET, link_target
from sitecrawl.store import Answer, Not, Page, SiteStore, State, batched
from sitecrawl.store.records import lines, links_of

MAX_REMEMBERED_CHARACTERS = 15_000_000  # of the links that a scan has found to be of no interest
VERBS = {
    "image": "has the image",
    "file": "loads",
    "frame": "has a frame for",
    "hreflang": "has an hreflang link to",
}
NOT_A_PAGE = re.compile(
    ASSET.pattern
    + r"|\.(?:pdf|epub|docx?|xlsx?|pptx?|od[pst]|[ct]sv|ics|vcf|txt|md|rst|ipynb|py|sh|m?js|json|ya?ml|xml)$"
    r"|/(?:feed|rss|atom|log-?(?:in|out)|sign-?(?:in|out|up)|cart|checkout|wp-login\.php)/?$"
    r"|/(?:cdn-cgi|wp-admin|wp-json)/",
    re.IGNORECASE,
)
INDEX_FILE = re.compile(r"/(?:index\.(?:html?|php))?$|\.html?$")


class Link(NamedTuple):
    page: Page
    kind: str
    target: str


def check_link_targets(audited: AuditedSite, collector: Collector) -> None:
    broken = audited.broken_targets
    redirects = audited.redirects if audited.options.audit == "seo" else {}
    if not broken and not redirects:
        return
    for page, kind, target in _links(audited, lambda url: url in broken or url in redirects):
        if target in broken:
            detail = f"{VERBS.get(kind, 'links to')} {target}: {broken[target]}"
            is_outside = audited.scope.is_outside(target)
            collector.add("broken_outside_link" if is_outside else "broken_link", page.url, detail, target)
        elif kind not in VERBS and not audited.scope.is_outside(target):
            detail = f"links to {target}: {describe_hops(redirects[target])}"
            collector.add("link_redirected", page.url, detail, target)


def check_orphans(audited: AuditedSite, collector: Collector) -> None:
    """Find the listed pages that no other page links to. A link to a like spelling of the URL counts."""
    orphans: set[str] = set()
    by_spelling: dict[str, list[str]] = {}
    for page, _ in audited.listed_pages(["aliases"], state=State.LIVE):
        if _loosely(page.url) != _loosely(urls.origin(page.url) + audited.scope.folder):  # the home page
            orphans.add(page.url)
            for url in (page.url, *page.aliases):
                by_spelling.setdefault(_loosely(url), []).append(page.url)

    def orphans_at(url: str) -> set[str]:
        end = audited.redirects[url][-1][1] if url in audited.redirects else url
        spellings = (_loosely(end), _loosely(end.partition("?")[0]))
        return orphans.intersection(page for each in spellings for page in by_spelling.get(each, ()))

    for page, kind, target in _links(audited, lambda url: bool(orphans_at(url))):
        if kind != "hreflang":
            orphans -= orphans_at(target) - {page.url, page.alias_of}
        if not orphans:
            break
    for url in sorted(orphans):
        collector.add("orphan", url, "no other crawled page links to it")


def _loosely(url: str) -> str:
    """The URL without its scheme, "www.", trailing slash, index file or ".html"."""
    address, mark, query = url.partition("://")[2].removeprefix("www.").partition("?")
    return INDEX_FILE.sub("", address) + mark + query


def _links(audited: AuditedSite, is_wanted: Callable[[str], bool]) -> Iterator[Link]:
    """Each page's links to wanted URLs, one for each target. A False from `is_wanted` is remembered."""
    unwanted: set[str] = set()
    characters = 0
    for page in audited.linking_pages(["alias_of", "link_kinds", "links", "hreflang"]):
        if characters > MAX_REMEMBERED_CHARACTERS:
            unwanted, characters = set(), 0
        # Pages share most of their plain links, so a set drops those before they are looked at one by one.
        kinds = {link: "hreflang" for _, link in page.hreflang}
        kinds |= {link: kind for kind, link in links_of(Page(page.url, link_kinds=page.link_kinds))}
        kinds |= dict.fromkeys(set(lines(page.links)) - unwanted, "link")
        found: dict[str, str] = {}
        for link in kinds.keys() - unwanted:
            if (url := link_target(link)) and is_wanted(url):
                # Of two links to one target, `max` picks the same kind whatever the set's order.
                found[url] = max(kinds[link], found.get(url, ""))
            else:
                unwanted.add(link)
                characters += len(link)
        yield from (Link(page, found[url], url) for url in sorted(found))


def check_unlisted(audited: AuditedSite, collector: Collector) -> None:
    """Find the pages that the site links to, but that no sitemap lists."""
    site, options = audited.site, audited.options

    @cache
    def robots(origin: str) -> Robots:
        text = site.robots_txt(origin) if options.respect_robots_txt else ""
        return Robots(text or "", origin, options.robots_agent)

    def is_wanted(url: str) -> bool:
        is_page = not NOT_A_PAGE.search(urls.path(url).partition("?")[0])
        return is_page and not audited.scope.refusal(url) and robots(urls.origin(url)).allows(url)

    reported: set[str] = set()
    for pairs in batched(_first_links(site)):
        referrers = dict(reversed(pairs))
        batch = sorted(referrers.keys() - reported)
        listed = _listed(site, batch)
        missing = {url: _spellings(url) for url in batch if url not in listed and is_wanted(url)}
        listed = _listed(site, set().union(*missing.values()))
        unfit = _not_to_be_listed(audited, list(missing))
        for url, spellings in missing.items():
            if url not in unfit and listed.isdisjoint(spellings):
                collector.add("unlisted", url, f"linked from {referrers[url]}")
                reported.add(url)


def _not_to_be_listed(audited: AuditedSite, targets: list[str]) -> set[str]:
    """The targets that are known to be broken, redirects, aliases, noindex or files."""
    pages = audited.site.pages.get_many(targets, ["answer", "state"]).values()
    unfit = {page.url for page in pages if page.answer not in (Answer.NONE, Answer.PAGE)}
    if audited.follows_links:
        unfit.update(page.url for page in pages if page.state == State.ALIAS)
    if audited.options.check_links:
        unfit.update(audited.redirects.keys() & targets)
    return unfit | (audited.broken_targets.keys() & targets)


def _first_links(site: SiteStore) -> Iterator[tuple[str, str]]:
    """Each link's target with the first page that has the link. On a very large site, some come again."""
    seen: set[str] = set()
    characters = 0
    for page in site.pages.scan(["link_kinds", "links"], state=State.LIVE, links=Not("")):
        if characters > MAX_REMEMBERED_CHARACTERS:
            seen, characters = set(), 0
        if new := set(filterfalse(seen.__contains__, lines(page.links))):
            # A page with only indirect links, such as rel=next, is seldom meant for a sitemap.
            kinds = links_of(Page(page.url, link_kinds=page.link_kinds))
            new -= {url for kind, url in kinds if kind == "indirect"}
            seen |= new
            characters += sum(map(len, new))
            yield from ((url, page.url) for url in map(link_target, sorted(new)) if url)


def _listed(site: SiteStore, keys: Iterable[str]) -> set[str]:
    return {url for url, listing in site.listings.get_many(keys, ["sitemap"]).items() if listing.sitemap}


def _spellings(url: str) -> set[str]:
    """URLs that are most likely the same page. The link may not have been fetched, so this is a guess."""
    origin = urls.origin(url)
    path = urls.path(url).partition("#")[0].partition("?")[0]
    stem = INDEX_FILE.sub("", path)
    paths = {path, stem or "/", f"{stem}/", f"{stem}/index.html", f"{stem or '/index'}.html"}
    return {origin + each for each in paths} | {each + path for each in urls.twin_origins(url)}
