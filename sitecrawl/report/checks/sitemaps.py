"""Faults of the sitemap files: those that were read, and the one that was generated."""

from collections.abc import Sequence
from typing import Any

from sitecrawl.report.catalogue import KINDS
from sitecrawl.report.checks.subject import Subject
from sitecrawl.report.collector import Collector
from sitecrawl.sitemaps import REPAIRS
from sitecrawl.store import SitemapFile


def check_sitemaps(files: Sequence[SitemapFile], collector: Collector) -> None:
    for file in files:
        if code := _fault(file):
            collector.add(code, file.url, file.detail or file.reason or "it lists nothing")
        repairs = dict(file.repairs)
        if repairs.pop("too_many_entries", None) and code != "sitemap_oversized":
            collector.add("sitemap_oversized", file.url, f"it has {file.entries:,} entries")
        if cycle := repairs.pop("sitemap_cycle", None):
            collector.add("sitemap_cycle", file.url, f"it lists {cycle['example']}, which leads to it")
        if repairs:
            details = {name: _describe(name, repair) for name, repair in repairs.items()}
            collector.add_causes("sitemap_malformed", file.url, details)


def check_release(subject: Subject, warnings: Sequence[tuple[str, str, str]], collector: Collector) -> None:
    pages = subject.site.pages.get_many((url for _, url, _ in warnings), ["canonical", "canonical_fault"])
    reported = {
        url
        for url, page in pages.items()
        if page.canonical_fault == "foreign" and subject.other_canonical(page)
    }
    for code, url, message in warnings:
        if code != "canonical_other_origin":
            collector.add(code if code in KINDS else "release_warning", url, message)
        elif url not in reported:
            collector.add("canonical_foreign", url, message)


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
