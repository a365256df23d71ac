"""Pages that the site links to, but that no sitemap lists."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import filterfalse

from sitecrawl import urls
from sitecrawl.fetch.robots import Robots
from sitecrawl.report.checks.subject import Subject
from sitecrawl.report.collector import Collector
from sitecrawl.sources.link_rules import ASSET, link_target
from sitecrawl.store import Answer, Not, Page, SiteStore, State, batched
from sitecrawl.store.records import links_of

MAX_CHARACTERS = 40_000_000  # of links read, repeats included
MAX_TARGETS = 20_000
NOT_A_PAGE = re.compile(
    ASSET.pattern
    + r"|\.(?:pdf|epub|docx?|xlsx?|pptx?|od[pst]|[ct]sv|ics|vcf|txt|md|rst|ipynb|py|sh|m?js|json|ya?ml|xml)$"
    r"|/(?:feed|rss|atom|log-?(?:in|out)|sign-?(?:in|out|up)|cart|checkout|wp-login\.php)/?$"
    r"|/(?:cdn-cgi|wp-admin|wp-json)/",
    re.IGNORECASE,
)
INDEX_FILE = re.compile(r"/(?:index\.(?:html?|php))?$|\.html?$")


def check_unlisted(subject: Subject, collector: Collector) -> None:
    site, options = subject.site, subject.options

    @cache
    def robots(origin: str) -> Robots:
        text = site.robots_txt(origin) if options.respect_robots_txt else ""
        return Robots(text, origin, options.robots_agent)

    def is_wanted(url: str) -> bool:
        is_page = not NOT_A_PAGE.search(urls.path(url).partition("?")[0])
        return is_page and not subject.scope.refusal(url) and robots(urls.origin(url)).allows(url)

    referrers = _referrers(site, collector)
    for batch in batched(sorted(referrers)):
        listed = _listed(site, batch)
        missing = {url: _spellings(url) for url in batch if url not in listed and is_wanted(url)}
        listed = _listed(site, set().union(*missing.values()))
        unfit = _not_to_be_listed(subject, list(missing))
        for url, spellings in missing.items():
            if url not in unfit and listed.isdisjoint(spellings):
                collector.add("unlisted", url, f"linked from {referrers[url]}")


def _not_to_be_listed(subject: Subject, targets: list[str]) -> set[str]:
    """Those of which the store knows that they are no pages, or no pages of their own."""
    pages = subject.site.pages.get_many(targets, ["answer", "state"]).values()
    unfit = {page.url for page in pages if page.answer not in (Answer.NONE, Answer.PAGE)}
    if subject.options.follow_links:
        unfit.update(page.url for page in pages if page.state == State.ALIAS)
    if subject.options.check_links:
        unfit.update(subject.redirects.keys() & targets)
    return unfit | (subject.broken_targets.keys() & targets)


def _referrers(site: SiteStore, collector: Collector) -> dict[str, str]:
    """Map each link's target to the first page that has the link."""
    written: dict[str, str] = {}
    characters = 0
    for page in site.pages.scan(["link_kinds", "links"], state=State.LIVE, links=Not("")):
        if characters > MAX_CHARACTERS or len(written) > MAX_TARGETS:
            collector.partial.add("unlisted")
            break
        characters += len(page.links)
        new = set(filterfalse(written.__contains__, page.links.split("\n")))
        if new:  # a page that only rel=next names, for one, is seldom meant for a sitemap
            kinds = links_of(Page(page.url, link_kinds=page.link_kinds))
            indirect = {url for kind, url in kinds if kind == "indirect"}
            written |= dict.fromkeys(new - indirect, page.url)
    return {url: page for link, page in reversed(written.items()) if (url := link_target(link))}


def _listed(site: SiteStore, keys: Iterable[str]) -> set[str]:
    return {url for url, listing in site.listings.get_many(keys, ["sitemap"]).items() if listing.sitemap}


def _spellings(url: str) -> set[str]:
    """URLs that are most likely the same page. Links are not fetched, so they get the benefit of doubt."""
    origin = urls.origin(url)
    path = urls.path(url).partition("#")[0].partition("?")[0]
    stem = INDEX_FILE.sub("", path)
    paths = {path, stem or "/", f"{stem}/", f"{stem}/index.html", f"{stem or '/index'}.html"}
    return {origin + each for each in paths} | {each + path for each in urls.twin_origins(url)}
