"""Listed URLs that a sitemap should not list, and what their pages claim untruly.

There may be a million listings, so the store counts them and only examples are read.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from sitecrawl import outcomes
from sitecrawl.report.checks.subject import Subject
from sitecrawl.report.ledger import MAX_EXAMPLES, Ledger
from sitecrawl.report.samples import EVERYWHERE, first_listed, sample_listed, uncapped
from sitecrawl.store import Answer, Listing, Not, Page, Range, SiteStore, State, batched

BROKEN = (*outcomes.GONE, "http_error", "redirect_error")
UNREACHABLE = ("timeout", "connection", "host_down", "robots_unreachable", "private_address")
CODES = {
    **{reason: "unreadable" for reason in outcomes.FAILED if reason != "interrupted"},
    **dict.fromkeys(UNREACHABLE, "unreachable"),
    **dict.fromkeys(BROKEN, "broken"),
    "url_too_long": "url_too_long",
    "scheme": "invalid_url",
    "host": "foreign_host",
    "robots_txt": "forbidden",
    "noindex": "noindex",
}
DATE_FAULTS = {
    "unmoved": "the content changed, but lastmod stayed at {}",
    "moved": "lastmod moved to {}, but the content did not change",
}
CLOCK_MARGIN = timedelta(days=1)  # a date without a zone may be ahead of UTC
COLUMNS = ["answer", "target", "canonicals", "canonical", "canonical_fault", "alias_of", "lastmod_fault"]


def check_listed(subject: Subject, ledger: Ledger) -> None:
    _check_outcomes(subject, ledger)
    _check_redirects(subject, ledger)
    _check_identities(subject, ledger)
    _check_dates(subject, ledger)


def _check_outcomes(subject: Subject, ledger: Ledger) -> None:
    counts: Counter[str] = Counter()
    for part in uncapped(subject.run):
        counts.update(
            subject.site.listings.tally("reason", position=part, sitemap=Not(""), reason=list(CODES))
        )
    if subject.options.allowed_hosts:  # then leaving out the other hosts is what was asked for
        counts.pop("host", None)
    for reason, count in counts.items():
        ledger.counts[CODES[reason]] += count
    for listing in sample_listed(subject.site, subject.run, counts, dict.fromkeys(counts, MAX_EXAMPLES)):
        if listing.reason != "host" or not subject.scope.allows_host(listing.url):
            ledger.show(
                CODES[listing.reason], listing.url, listing.detail or outcomes.REASONS[listing.reason]
            )


def _check_redirects(subject: Subject, ledger: Ledger) -> None:
    for page, _ in _listed_pages(subject.site, answer=Answer.REDIRECT):
        ledger.add("redirected", page.url, f"redirects to {page.target}")
    # A redirect that led to no page is on record only in its listing's detail.
    for page, listing in _listed_pages(subject.site, reason=[*CODES, "pattern"], run=subject.run.number):
        ledger.counts["foreign_host"] -= listing.reason == "host"
        if page.answer != Answer.REDIRECT and listing.detail.startswith("redirects to "):
            ledger.add("redirected", page.url, listing.detail)


def _check_identities(subject: Subject, ledger: Ledger) -> None:
    for page, _ in _listed_pages(subject.site, canonical_fault=Not("")):
        if page.canonical_fault != "foreign" or subject.other_canonical(page):
            ledger.add(
                f"canonical_{page.canonical_fault}", page.url, f"names {' and '.join(page.canonicals)}"
            )
    for page, _ in _listed_pages(subject.site, canonical=Not(""), canonical_fault=""):
        if subject.other_canonical(page):
            ledger.add("non_canonical", page.url, f"its canonical is {page.canonical}")
    for page, _ in _listed_pages(subject.site, state=State.ALIAS, answer=Answer.PAGE):
        if page.canonical_fault or not subject.other_canonical(page):
            ledger.add("duplicate", page.url, f"has the same content as {page.alias_of}")


def _check_dates(subject: Subject, ledger: Ledger) -> None:
    # Not the run's start, which for a resumed run is days before its sitemaps were read.
    horizon = (datetime.now(UTC) + CLOCK_MARGIN).strftime("%Y-%m-%dT%H:%M:%SZ")
    for page, listing in _listed_pages(subject.site, lastmod_fault=Not("")):
        if "" < listing.lastmod <= horizon:
            ledger.add(
                "lastmod_untruthful", page.url, DATE_FAULTS[page.lastmod_fault].format(listing.lastmod)
            )
    future = subject.site.listings.count(position=EVERYWHERE[0], sitemap=Not(""), lastmod=Range(horizon))
    ledger.counts["lastmod_untruthful"] += future
    for listing in first_listed(subject.site, EVERYWHERE, min(future, MAX_EXAMPLES), lastmod=Range(horizon)):
        ledger.show("lastmod_untruthful", listing.url, f"lastmod {listing.lastmod} is in the future")


def _listed_pages(site: SiteStore, **where: Any) -> Iterator[tuple[Page, Listing]]:
    """The matching pages that this run's sitemaps list."""
    for batch in batched(site.pages.scan(COLUMNS, **where)):
        keys = [page.url for page in batch]
        listings = site.listings.get_many(keys, ["sitemap", "lastmod", "reason", "detail"])
        for page in batch:
            if (listing := listings.get(page.url)) and listing.sitemap:
                yield page, listing
