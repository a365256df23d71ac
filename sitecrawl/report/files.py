"""Where a report is kept: in the store, and as report.json and report.html, and as a row of the overview."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sitecrawl.report.overview import update_overview
from sitecrawl.report.page import render
from sitecrawl.store import SitemapFile, SiteStore
from sitecrawl.system.files import write_atomically

REPORT_FILES = ("report.json", "report.html")
SITEMAP_KEYS = ("url", "parent", "depth", "kind", "status", "entries", "reason", "detail", "repairs")


def write_report(report: dict[str, Any], folder: Path, site: SiteStore | None = None) -> None:
    """`folder` is OUT/SITE. Without a site, as when the store is down, the page shows the report alone."""
    texts = f"{json.dumps(report, indent=2)}\n", render(report, site)
    try:
        for name, text in zip(REPORT_FILES, texts, strict=True):
            write_atomically(folder / name, [text.encode(errors="replace")], private=report["private"])
    finally:  # a run that fails for its own folder must show as failed too
        if not report["dryRun"]:
            update_overview(folder, report, site)


def discard_report(folder: Path) -> None:
    """For when a report cannot be written, as the last one would pass for it."""
    for name in REPORT_FILES:
        with suppress(OSError):
            (folder / name).unlink()


def for_the_record(report: dict[str, Any]) -> dict[str, Any]:
    """The report without its sitemaps, which have a table: they could outgrow a MongoDB document."""
    return {key: value for key, value in report.items() if key != "sitemaps"}


def stored_report(site: SiteStore) -> dict[str, Any] | None:
    """The report of the latest run that has one."""
    for number in reversed([run.number for run in site.runs.scan(["number"])]):
        if (run := site.runs.get(number)) and run.report:
            sitemaps = describe_sitemaps(site.sitemaps_of(number))
            return run.report | {"private": site.is_private, "sitemaps": sitemaps}
    return None


def describe_sitemaps(files: Iterable[SitemapFile]) -> list[dict[str, Any]]:
    return [{key: getattr(file, key) for key in SITEMAP_KEYS} for file in files]
