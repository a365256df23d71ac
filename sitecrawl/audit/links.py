"""Checks of links: broken and redirected ones, fragments, orphans, and linked pages that no sitemap lists."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import filterfalse
from urllib.parse import unquote

from sitecrawl import urls
from sitecrawl.audit.findings import Collector
from sitecrawl.audit.site import AuditedSite, describe_hops, listed_among
from sitecrawl.fetch.robots import Robots
from sitecrawl.links import ASSET, link_target, named_ids
from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, Not, Page, SiteStore, State, batched
from sitecrawl.store.records import lines, links_of

# These two bound the audit's memory. Past them, a check only repeats some of its work.
MAX_REMEMBERED_CHARACTERS = 15_000_000  # of the links that a scan has already judged
REMEMBERED_PAGES = 2000  # with their ids
MAX_HOPS = 5  # on the way to a fragment's page; stored redirects may lead in a circle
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


def check_anchors(audited: AuditedSite, collector: Collector) -> None:
    """Find the links whose fragment names an id that their target lacks."""
    ids_at = lru_cache(REMEMBERED_PAGES)(lambda url: _ids_at(audited, url))
    for page in audited.linking_pages(["fragments"]):
        missing = {
            f"{url}#{name}"
            for link, fragments in page.fragments.items()
            if (url := link_target(link)) and (ids := ids_at(url))
            for name in named_ids(fragments)
            if name not in ids and unquote(name) not in ids
        }
        for target in sorted(missing):
            detail = f"links to {target}, but nothing there has that id"
            collector.add("broken_anchor", page.url, detail, target)


def _ids_at(audited: AuditedSite, url: str) -> set[str]:
    """Empty if they are not known, as of a PDF, of another site's page or of one that is broken."""
    site = audited.site
    for _ in range(MAX_HOPS):
        if url in audited.broken_targets or audited.scope.is_outside(url):
            break
        check = site.listings.get_many([url], ["link_reading", "link_markup"]).get(url)
        if check and check.link_reading:
            return set(lines(check.link_markup.get("ids", "")))
        if not (page := site.pages.get_many([url], ["answer", "target", "ids"]).get(url)):
            break
        if page.answer is not Answer.REDIRECT:
            return set(lines(page.ids)) if page.answer is not Answer.NONE else set()
        url = page.target
    return set()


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


def _links(audited: AuditedSite, is_wanted: Callable[[str], bool]) -> Iterator[tuple[Page, str, str]]:
    """The page, kind and target of each link to a wanted URL. A False from `is_wanted` is remembered."""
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
        yield from ((page, found[url], url) for url in sorted(found))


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
        listed = listed_among(site, batch)
        missing = {url: _spellings(url) for url in batch if url not in listed and is_wanted(url)}
        listed = listed_among(site, set().union(*missing.values()))
        unfit = _not_to_be_listed(audited, list(missing))
        for url, spellings in missing.items():
            if url not in unfit and listed.isdisjoint(spellings):
                collector.add("unlisted", url, f"linked from {referrers[url]}")
                reported.add(url)


def _not_to_be_listed(audited: AuditedSite, targets: list[str]) -> set[str]:
    """The targets that are known to be broken, redirects, aliases, noindex, files or in a trap."""
    pages = audited.site.pages.get_many(targets, ["answer", "state"]).values()
    unfit = {page.url for page in pages if page.answer not in (Answer.NONE, Answer.PAGE)}
    if audited.follows_links:
        unfit.update(page.url for page in pages if page.state == State.ALIAS)
        listings = audited.site.listings.get_many(targets, ["reason"]).values()
        unfit.update(listing.url for listing in listings if listing.reason is Reason.TRAP)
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


def _spellings(url: str) -> set[str]:
    """URLs that are most likely the same page. The link may not have been fetched, so this is a guess."""
    origin = urls.origin(url)
    path = urls.path(url).partition("#")[0].partition("?")[0]
    stem = INDEX_FILE.sub("", path)
    paths = {path, stem or "/", f"{stem}/", f"{stem}/index.html", f"{stem or '/index'}.html"}
    return {origin + each for each in paths} | {each + path for each in urls.twin_origins(url)}
