"""Checks of sitemaps: the files that were read, the URLs that they list, and the generated release."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from sitecrawl import outcomes
from sitecrawl.audit.catalogue import KINDS
from sitecrawl.audit.findings import Collector
from sitecrawl.audit.site import (
    BROKEN,
    NO_CONNECTION,
    AuditedSite,
    describe_hops,
    has_other_canonical,
    listed_among,
)
from sitecrawl.display import moment
from sitecrawl.outcomes import Reason
from sitecrawl.sitemaps import REPAIRS
from sitecrawl.store import Answer, Not, Range, SitemapFile, SiteStore, State, batched
from sitecrawl.store.records import CanonicalFault, FileStatus, LastmodFault

UNREACHABLE = (*NO_CONNECTION, Reason.HOST_DOWN, Reason.ROBOTS_UNREACHABLE, Reason.PRIVATE_ADDRESS)
NOT_UNREADABLE = (Reason.INTERRUPTED, Reason.TEMPORARY_REDIRECT)  # the second is `redirected`
CODE_OF_REASON = {
    **{reason: "unreadable" for reason in outcomes.FAILED if reason not in NOT_UNREADABLE},
    **dict.fromkeys(UNREACHABLE, "unreachable"),
    **dict.fromkeys(BROKEN, "broken"),
    Reason.URL_TOO_LONG: "url_too_long",
    Reason.SCHEME: "invalid_url",
    Reason.HOST: "foreign_host",
    Reason.ROBOTS_TXT: "forbidden",
    Reason.NOINDEX: "noindex",
}
DATE_FAULTS = {
    LastmodFault.UNMOVED: "the content changed, but lastmod stayed at {}",
    LastmodFault.MOVED: "lastmod moved to {}, but the content did not change",
}
CLOCK_MARGIN = 86_400  # seconds; a date without a zone may be ahead of UTC
COLUMNS = ["answer", "target", "canonicals", "canonical", "canonical_fault", "alias_of", "lastmod_fault"]


def check_files(files: Sequence[SitemapFile], collector: Collector) -> None:
    for file in files:
        if code := _file_fault(file):
            collector.add(code, file.url, file.detail or file.reason or "it lists nothing")
        repairs = dict(file.repairs)
        if repairs.pop("too_many_entries", None) and code != "sitemap_oversized":
            collector.add("sitemap_oversized", file.url, f"it has {file.entries:,} entries")
        if cycle := repairs.pop("sitemap_cycle", None):
            collector.add("sitemap_cycle", file.url, f"it lists {cycle['example']}, which leads to it")
        if repairs:
            details = {name: _describe_repair(name, repair) for name, repair in repairs.items()}
            collector.add_causes("sitemap_malformed", file.url, details)


def _file_fault(file: SitemapFile) -> str:
    if file.reason == Reason.TOO_LARGE:
        return "sitemap_oversized"
    if file.has_failed:
        return "sitemap_failed"
    if file.reason is Reason.NOT_A_SITEMAP:
        return "not_a_sitemap"
    return "sitemap_empty" if file.status is FileStatus.OK and file.kind and not file.entries else ""


def _describe_repair(name: str, repair: dict[str, Any]) -> str:
    fault, remedy = REPAIRS.get(name, ("", ""))
    times = "once" if repair["count"] == 1 else f"{repair['count']:,} times"
    return f"{name}: {fault} {remedy} Seen {times}" + (f": {repair['example']}" if repair["example"] else ".")


def check_listed(audited: AuditedSite, collector: Collector) -> None:
    """Find the URLs that a sitemap should not list, and the dates that are not true."""
    _check_outcomes(audited, collector)
    _check_redirects(audited, collector)
    _check_identities(audited, collector)
    if not audited.reads_own_release:  # whose dates are ours, and always a run behind
        _check_dates(audited, collector)


def _check_outcomes(audited: AuditedSite, collector: Collector) -> None:
    # A user who gives allowed_hosts means to leave the other hosts out, so that is no fault.
    reasons = [each for each in CODE_OF_REASON if each != Reason.HOST or not audited.options.allowed_hosts]
    columns = ["reason", "detail", "linked_from"]
    for listing in audited.site.uncapped_listings(columns, sitemap=Not(""), reason=reasons):
        detail = listing.detail or listing.reason.meaning
        if audited.reads_own_release and listing.reason in outcomes.GONE and not listing.linked_from:
            # Told once only, or `hold_on` would for ever hold back the release that drops the page.
            if _was_removed_before(audited, listing.url):
                continue
            detail += "; only our own published sitemap still lists it, so publish the new one"
        # A URL on an allowed host has that reason if it redirects to another. That is `redirected`.
        if listing.reason != Reason.HOST or not audited.scope.allows_host(listing.url):
            collector.add(CODE_OF_REASON[listing.reason], listing.url, detail)
    # A site that is crawled by its links lists nothing, but surely wants its start page found.
    start_page = audited.run.plan.get("start_page", "")
    if audited.site.listings.count(url=start_page, sitemap="", reason=Reason.NOINDEX):
        collector.add("noindex", start_page, "the start page is marked noindex")


def _was_removed_before(audited: AuditedSite, url: str) -> bool:
    return audited.site.pages.count(url=url, state=State.OUT, changed_in=Range(up_to=audited.run.since)) > 0


def _check_redirects(audited: AuditedSite, collector: Collector) -> None:
    for page, listing in audited.listed_pages(COLUMNS, answer=Answer.REDIRECT):
        detail = describe_hops(listing.redirects) or f"redirects to {page.target}"
        collector.add("redirected", page.url, detail)
    # A redirect that led to no page is on record only in its listing.
    no_page = [*CODE_OF_REASON, Reason.PATTERN, Reason.TEMPORARY_REDIRECT]
    for page, listing in audited.listed_pages(COLUMNS, reason=no_page, run=audited.run.number):
        if page.answer != Answer.REDIRECT and listing.redirects:
            collector.add("redirected", page.url, describe_hops(listing.redirects))


def _check_identities(audited: AuditedSite, collector: Collector) -> None:
    for page, _ in audited.listed_pages(COLUMNS, canonical_fault=Not("")):
        collector.add(f"canonical_{page.canonical_fault}", page.url, f"names {' and '.join(page.canonicals)}")
    for page, _ in audited.listed_pages(COLUMNS, canonical=Not(""), canonical_fault=""):
        if has_other_canonical(page):
            collector.add("non_canonical", page.url, f"its canonical is {page.canonical}")
    for page, _ in audited.listed_pages(COLUMNS, state=State.ALIAS, answer=Answer.PAGE):
        if page.canonical_fault or not has_other_canonical(page):
            collector.add("duplicate", page.url, f"has the same content as {page.alias_of}")


def _check_dates(audited: AuditedSite, collector: Collector) -> None:
    # Dates are compared with now, since a resumed run may have started days before it read its sitemaps.
    horizon = moment(time.time() + CLOCK_MARGIN)
    for page, listing in audited.listed_pages(COLUMNS, lastmod_fault=Not("")):
        if "" < listing.lastmod <= horizon:
            detail = DATE_FAULTS[page.lastmod_fault].format(listing.lastmod)
            collector.add("lastmod_untruthful", page.url, detail)
    for listing in audited.site.listings.scan(["lastmod"], sitemap=Not(""), lastmod=Range(horizon)):
        collector.add("lastmod_untruthful", listing.url, f"lastmod {listing.lastmod} is in the future")


def check_release(site: SiteStore, warnings: Iterable[tuple[str, str, str]], collector: Collector) -> None:
    """Turn the release's warnings into findings, but for foreign canonicals that `check_listed` has found."""
    for batch in batched(warnings):
        pages = site.pages.get_many((url for _, url, _ in batch), ["canonical_fault"])
        foreign = (url for url, page in pages.items() if page.canonical_fault is CanonicalFault.FOREIGN)
        reported = listed_among(site, foreign)
        for code, url, message in batch:
            if code != "canonical_other_origin":
                collector.add(code if code in KINDS else "release_warning", url, message)
            elif url not in reported:
                collector.add("canonical_foreign", url, message)
