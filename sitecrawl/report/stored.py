"""A run's report as the store keeps it: in the run's record, but for its sitemaps, which have a table."""

from collections.abc import Iterable
from typing import Any

from sitecrawl.store import SitemapFile, SiteStore

SITEMAP_KEYS = ("url", "parent", "depth", "kind", "status", "entries", "reason", "detail", "repairs")


def stored_report(site: SiteStore) -> dict[str, Any] | None:
    """The report of the latest run that has one."""
    for number in reversed([run.number for run in site.runs.scan(["number"])]):
        if (run := site.runs.get(number)) and run.report:
            return run.report | {
                "private": site.is_private,
                "sitemaps": describe_sitemaps(sitemaps_of(site, number)),
            }
    return None


def for_the_record(report: dict[str, Any]) -> dict[str, Any]:
    """Without the sitemaps: together they could outgrow a MongoDB document."""
    return {key: value for key, value in report.items() if key != "sitemaps"}


def sitemaps_of(site: SiteStore, run: int) -> list[SitemapFile]:
    return sorted(site.sitemaps.scan(run=run), key=lambda file: file.number)


def describe_sitemaps(files: Iterable[SitemapFile]) -> list[dict[str, Any]]:
    return [{key: getattr(file, key) for key in SITEMAP_KEYS} for file in files]
