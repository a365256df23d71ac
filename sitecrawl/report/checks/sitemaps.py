"""Faults of the sitemap files: those that were read, and the one that was generated."""

from collections.abc import Sequence
from typing import Any

from sitecrawl.report.catalogue import KINDS
from sitecrawl.report.checks.subject import Subject
from sitecrawl.report.ledger import Ledger
from sitecrawl.sources.sitemaps import REPAIRS
from sitecrawl.store import SitemapFile


def check_sitemaps(files: Sequence[SitemapFile], ledger: Ledger) -> None:
    shown: set[str] = set()
    for file in files:
        if code := _fault(file):
            ledger.add(code, file.url, file.detail or file.reason or "it lists nothing")
        repairs = dict(file.repairs)
        if repairs.pop("too_many_entries", None) and code != "sitemap_oversized":
            ledger.add("sitemap_oversized", file.url, f"it has {file.entries:,} entries")
        if cycle := repairs.pop("sitemap_cycle", None):
            ledger.add("sitemap_cycle", file.url, f"it lists {cycle['example']}, which leads to it")
        ledger.counts["sitemap_malformed"] += bool(repairs)
        for name, repair in repairs.items():
            # A fault that a thousand files share must not hide a rarer one.
            ledger.show("sitemap_malformed", file.url, _describe(name, repair), always=name not in shown)
            shown.add(name)


def check_release(subject: Subject, warnings: Sequence[tuple[str, str, str]], ledger: Ledger) -> None:
    pages = subject.site.pages.get_many((url for _, url, _ in warnings), ["canonical", "canonical_fault"])
    reported = {
        url
        for url, page in pages.items()
        if page.canonical_fault == "foreign" and subject.other_canonical(page)
    }
    for code, url, message in warnings:
        if code != "canonical_other_origin":
            ledger.add(code if code in KINDS else "release_warning", url, message)
        elif url not in reported:
            ledger.add("canonical_foreign", url, message)


def _fault(file: SitemapFile) -> str:
    if file.reason == "too_large":
        return "sitemap_oversized"
    if file.status in ("failed", "partial"):
        return "sitemap_failed"
    if file.reason == "not_a_sitemap":
        return "not_a_sitemap"
    return "sitemap_empty" if file.status == "ok" and file.kind and not file.entries else ""


def _describe(name: str, repair: dict[str, Any]) -> str:
    fault, remedy = REPAIRS.get(name, ("", ""))
    times = "once" if repair["count"] == 1 else f"{repair['count']:,} times"
    return f"{name}: {fault} {remedy} Seen {times}" + (f": {repair['example']}" if repair["example"] else ".")
