"""Checks the hreflang links of live pages, from their heads and their sitemap entries together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from sitecrawl import outcomes, urls
from sitecrawl.audit.findings import Collector
from sitecrawl.audit.site import BROKEN, AuditedSite
from sitecrawl.languages import is_valid_code
from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, Listing, Not, Page, State, batched
from sitecrawl.store.contract import to_json
from sitecrawl.store.records import lines

MAX_LINKS = 200_000
BATCH_SIZE = 50  # each page may name dozens of others, and all of them are read
PAGE_COLUMNS = ["reason", "answer", "state", "canonical", "hreflang"]
UNFIT = {
    Answer.GONE: "is broken",
    Answer.NOINDEX: "is marked noindex",
    Answer.FORBIDDEN: "is forbidden by robots.txt",
    Answer.REDIRECT: "redirects",
}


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
            collector.partial.add("hreflang_broken")
            return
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
        self._spellings: dict[tuple[str, str], str] = {}

    def read(self, wanted: Iterable[str]) -> None:
        site, keys = self._audited.site, set(wanted).difference(self.of)
        pages = site.pages.get_many(keys, PAGE_COLUMNS)
        listings = site.listings.get_many(keys, ["reason", "alternates"])
        for url in keys:
            self.of[url] = self._edition(pages.get(url) or Page(url), listings.get(url) or Listing(url))
            self.links += len(self.of[url].links)

    def _edition(self, page: Page, listing: Listing) -> Edition:
        in_sitemap = (line.partition(" ")[::2] for line in lines(listing.alternates))
        origin = urls.origin(page.url)
        pairs = ((code, self._crawled(written, origin)) for code, written in chain(page.hreflang, in_sitemap))
        links = list(dict.fromkeys(pairs))
        if (listing.reason or page.reason) in BROKEN:
            fault = UNFIT[Answer.GONE]
        elif listing.reason == Reason.ROBOTS_TXT:
            fault = UNFIT[Answer.FORBIDDEN]
        elif self._audited.other_canonical(page):
            fault = "names another URL as canonical"
        else:
            fault = UNFIT.get(page.answer, "")
        targets = {target for _, target in links}
        return Edition(links, targets, fault, page.answer == Answer.PAGE, page.state == State.LIVE)

    def _crawled(self, written: str, origin: str) -> str:
        """A link's URL in the store. A staging site's links name the public site, so they are mapped back."""
        if (written, origin) not in self._spellings:
            url = urls.normal_or_empty(written)
            if (
                url
                and self._audited.names_public_site(url, origin)
                and not self._audited.scope.allows_host(url)
            ):
                base, folder = self._audited.public_base, self._audited.scope.folder
                path = urls.path(url)
                is_mounted = url.startswith(base) and not (folder and path.startswith(folder))
                url = f"{origin}/{url.removeprefix(base)}" if is_mounted else origin + path
            self._spellings[written, origin] = url
        return self._spellings[written, origin]
