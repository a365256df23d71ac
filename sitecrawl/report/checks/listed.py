"""Listed URLs that a sitemap should not list, and what their pages claim untruly."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sitecrawl import outcomes
from sitecrawl.report.checks.subject import BROKEN, Subject
from sitecrawl.report.collector import Collector
from sitecrawl.report.samples import scan_uncapped
from sitecrawl.report.text import describe_hops
from sitecrawl.store import Answer, Listing, Not, Page, Range, SiteStore, State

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


def check_listed(subject: Subject, collector: Collector) -> None:
    _check_outcomes(subject, collector)
    _check_redirects(subject, collector)
    _check_identities(subject, collector)
    _check_dates(subject, collector)


def _check_outcomes(subject: Subject, collector: Collector) -> None:
    # With allowed_hosts, leaving out the other hosts is what was asked for.
    reasons = [reason for reason in CODES if reason != "host" or not subject.options.allowed_hosts]
    listings = scan_uncapped(subject.site, subject.run, ["reason", "detail"], sitemap=Not(""), reason=reasons)
    for listing in listings:
        if listing.reason != "host" or not subject.scope.allows_host(listing.url):  # else it redirects
            detail = listing.detail or outcomes.REASONS[listing.reason]
            collector.add(CODES[listing.reason], listing.url, detail)


def _check_redirects(subject: Subject, collector: Collector) -> None:
    site = subject.site
    for page, listing in listed_pages(site, COLUMNS, answer=Answer.REDIRECT):
        detail = describe_hops(listing.redirects) or f"redirects to {page.target}"
        collector.add("redirected", page.url, detail)
    # A redirect that led to no page is on record only in its listing.
    for page, listing in listed_pages(site, COLUMNS, reason=[*CODES, "pattern"], run=subject.run.number):
        if page.answer != Answer.REDIRECT and listing.detail.startswith("redirects to "):
            collector.add("redirected", page.url, describe_hops(listing.redirects) or listing.detail)


def _check_identities(subject: Subject, collector: Collector) -> None:
    for page, _ in listed_pages(subject.site, COLUMNS, canonical_fault=Not("")):
        if page.canonical_fault != "foreign" or subject.other_canonical(page):
            detail = f"names {' and '.join(page.canonicals)}"
            collector.add(f"canonical_{page.canonical_fault}", page.url, detail)
    for page, _ in listed_pages(subject.site, COLUMNS, canonical=Not(""), canonical_fault=""):
        if subject.other_canonical(page):
            collector.add("non_canonical", page.url, f"its canonical is {page.canonical}")
    for page, _ in listed_pages(subject.site, COLUMNS, state=State.ALIAS, answer=Answer.PAGE):
        if page.canonical_fault or not subject.other_canonical(page):
            collector.add("duplicate", page.url, f"has the same content as {page.alias_of}")


def _check_dates(subject: Subject, collector: Collector) -> None:
    # Not the run's start, which for a resumed run is days before its sitemaps were read.
    horizon = (datetime.now(UTC) + CLOCK_MARGIN).strftime("%Y-%m-%dT%H:%M:%SZ")
    for page, listing in listed_pages(subject.site, COLUMNS, lastmod_fault=Not("")):
        if "" < listing.lastmod <= horizon:
            detail = DATE_FAULTS[page.lastmod_fault].format(listing.lastmod)
            collector.add("lastmod_untruthful", page.url, detail)
    for listing in subject.site.listings.scan(["lastmod"], sitemap=Not(""), lastmod=Range(horizon)):
        collector.add("lastmod_untruthful", listing.url, f"lastmod {listing.lastmod} is in the future")


def listed_pages(site: SiteStore, columns: Sequence[str], **where: Any) -> Iterator[tuple[Page, Listing]]:
    """The matching pages that this run's sitemaps list."""
    for batch in site.pages.batches(columns, **where):
        keys = [page.url for page in batch]
        listings = site.listings.get_many(keys, ["sitemap", "lastmod", "reason", "detail", "redirects"])
        for page in batch:
            if (listing := listings.get(page.url)) and listing.sitemap:
                yield page, listing
