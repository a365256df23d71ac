"""Links that lead to an error or a redirect, and pages that no link leads to."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from sitecrawl import urls
from sitecrawl.report.checks.listed import listed_pages
from sitecrawl.report.checks.subject import Subject
from sitecrawl.report.checks.unlisted import INDEX_FILE
from sitecrawl.report.collector import Collector
from sitecrawl.report.text import describe_hops
from sitecrawl.sources.link_rules import link_target
from sitecrawl.store import Answer, Page, SiteStore, State
from sitecrawl.store.records import lines, links_of

MAX_REMEMBERED_CHARACTERS = 15_000_000  # of links that are known to be of no interest
COLUMNS = ["answer", "state", "alias_of", "link_kinds", "links", "hreflang"]
VERBS = {"image": "has the image", "frame": "has a frame for", "hreflang": "has an hreflang link to"}


class Link(NamedTuple):
    page: Page
    kind: str
    target: str


def check_link_targets(subject: Subject, collector: Collector) -> None:
    broken = subject.broken_targets
    redirects = subject.redirects if subject.options.audit == "seo" else {}
    if not broken and not redirects:
        return
    for page, kind, target in _links(subject.site, lambda url: url in broken or url in redirects):
        if target in broken:
            detail = f"{VERBS.get(kind, 'links to')} {target}: {broken[target]}"
            collector.add("broken_link", page.url, detail, target)
        elif kind not in VERBS:
            detail = f"links to {target}: {describe_hops(redirects[target])}"
            collector.add("link_redirected", page.url, detail, target)


def check_orphans(subject: Subject, collector: Collector) -> None:
    """Links are often not fetched, so one to another spelling of a page's URL counts for it."""
    orphans: set[str] = set()
    by_spelling: dict[str, list[str]] = {}
    for page, _ in listed_pages(subject.site, ["aliases"], state=State.LIVE):
        if _loosely(page.url) != _loosely(urls.origin(page.url) + subject.scope.folder):  # the home page
            orphans.add(page.url)
            for url in (page.url, *page.aliases):
                by_spelling.setdefault(_loosely(url), []).append(page.url)

    def orphans_at(url: str) -> set[str]:
        end = subject.redirects[url][-1][1] if url in subject.redirects else url
        spellings = (_loosely(end), _loosely(end.partition("?")[0]))
        return orphans.intersection(page for each in spellings for page in by_spelling.get(each, ()))

    for page, kind, target in _links(subject.site, lambda url: bool(orphans_at(url))):
        if kind != "hreflang":
            orphans -= orphans_at(target) - {page.url, page.alias_of}
        if not orphans:
            break
    for url in sorted(orphans):
        collector.add("orphan", url, "no other crawled page links to it")


def _loosely(url: str) -> str:
    address, mark, query = url.partition("://")[2].removeprefix("www.").partition("?")
    return INDEX_FILE.sub("", address) + mark + query


def _links(site: SiteStore, is_wanted: Callable[[str], bool]) -> Iterator[Link]:
    """Each page's links to wanted URLs, once a target. A URL that was not wanted once is not wanted later."""
    unwanted: set[str] = set()
    characters = 0
    for page in site.pages.scan(COLUMNS, answer=[Answer.PAGE, Answer.NOINDEX]):
        if page.state == State.OUT and page.answer == Answer.PAGE:
            continue
        if characters > MAX_REMEMBERED_CHARACTERS:
            unwanted, characters = set(), 0
        # Pages share most of their plain links, so a set drops those before they are looked at one by one.
        kinds = {link: "hreflang" for _, link in page.hreflang}
        kinds |= {link: kind for kind, link in links_of(Page(page.url, link_kinds=page.link_kinds))}
        kinds |= dict.fromkeys(set(lines(page.links)) - unwanted, "link")
        found: dict[str, str] = {}
        for link in kinds.keys() - unwanted:
            if (url := link_target(link)) and is_wanted(url):
                found[url] = max(kinds[link], found.get(url, ""))  # the same, whatever the set's order
            else:
                unwanted.add(link)
                characters += len(link)
        yield from (Link(page, found[url], url) for url in sorted(found))
