"""Checks the hreflang links of live pages, from their heads and their sitemap entries together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from sitecrawl import outcomes, urls
from sitecrawl.audit.findings import Collector
from sitecrawl.audit.site import BROKEN, AuditedSite, has_other_canonical
from sitecrawl.languages import is_valid_code
from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, Listing, Not, Page, State, batched
from sitecrawl.store.contract import to_json
from sitecrawl.store.records import lines

MAX_LINKS = 200_000  # that are held in memory
BATCH_SIZE = 50  # each page may name dozens of others, and all of them are read
PAGE_COLUMNS = ["reason", "answer", "state", "canonical", "hreflang"]
UNFIT = {
    Answer.GONE: "is broken",
    Answer.NOINDEX: "is marked noindex",
    Answer.FORBIDDEN: "is forbidden by robots.txt",
    Answer.REDIRECT: "redirects",
}
_normal = lru_cache(maxsize=10_000)(urls.normal_or_empty)  # each version of a page names all the others


@dataclass(slots=True)
class Edition:
    """A page in one language, or any other URL that an hreflang link names."""

    links: list[tuple[str, str]]  # code and URL
    targets: set[str]
    fault: str  # why it is unfit to be linked to
    was_read: bool  # otherwise its own links are unknown
    is_live: bool


def check_hreflang(audited: AuditedSite, collector: Collector) -> None:
    site, editions, seen = audited.site, _Editions(audited), set()
    in_heads = site.pages.scan(["url"], state=State.LIVE, hreflang=Not(to_json([])))
    in_sitemaps = site.uncapped_listings(["url"], alternates=Not(""), reason=outcomes.INGESTED)
    with_links = chain((page.url for page in in_heads), (each.url for each in in_sitemaps))
    for batch in batched(with_links, BATCH_SIZE):
        if editions.links > MAX_LINKS:
            editions = _Editions(audited)
        editions.read(batch)
        due = [url for url in dict.fromkeys(batch) if url not in seen and editions.of[url].is_live]
        seen.update(due)
        editions.read(target for url in due for target in editions.of[url].targets)
        for url in due:
            if not editions.of[url].fault and (faults := list(_faults(url, editions.of))):
                collector.add("hreflang_broken", url, "; ".join(faults))


def _faults(url: str, editions: dict[str, Edition]) -> Iterator[str]:
    named: dict[str, str] = {}
    for code, target in editions[url].links:
        if not is_valid_code(code):
            yield f"{code} is not a valid language code"
        if not target:
            yield f"the {code} link is not an http or https URL"
        elif named.setdefault(code.lower(), target) != target:
            yield f"{code} names both {named[code.lower()]} and {target}"
        elif (other := editions[target]).fault:
            yield f"the {code} version {target} {other.fault}"
        elif other.was_read and url not in other.targets:
            yield f"the {code} version {target} does not link back"
    if url not in editions[url].targets:
        yield "the page does not name itself"


class _Editions:
    """The editions that have been read from the store so far, by URL."""

    def __init__(self, audited: AuditedSite) -> None:
        self.of: dict[str, Edition] = {}
        self.links = 0
        self._audited = audited

    def read(self, wanted: Iterable[str]) -> None:
        site, keys = self._audited.site, set(wanted).difference(self.of)
        pages = site.pages.get_many(keys, PAGE_COLUMNS)
        listings = site.listings.get_many(keys, ["reason", "alternates"])
        for url in keys:
            self.of[url] = self._edition(pages.get(url) or Page(url), listings.get(url) or Listing(url))
            self.links += len(self.of[url].links)

    def _edition(self, page: Page, listing: Listing) -> Edition:
        in_sitemap = (line.partition(" ")[::2] for line in lines(listing.alternates))
        pairs = ((code, _normal(written)) for code, written in chain(page.hreflang, in_sitemap))
        links = list(dict.fromkeys(pairs))
        if (listing.reason or page.reason) in BROKEN:
            fault = UNFIT[Answer.GONE]
        elif listing.reason == Reason.ROBOTS_TXT:
            fault = UNFIT[Answer.FORBIDDEN]
        elif has_other_canonical(page):
            fault = "names another URL as canonical"
        else:
            fault = UNFIT.get(page.answer, "")
        targets = {target for _, target in links}
        return Edition(links, targets, fault, page.answer == Answer.PAGE, page.state == State.LIVE)
