"""OUT/index.html: a row for each site, the worst first.

The page is its own record. A run replaces its site's line and keeps the others as they are, so it reads no
other site from the store, and sites of several stores can share the page.
"""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from sitecrawl.audit.findings import count_rows
from sitecrawl.display import clip, printable
from sitecrawl.errors import Exit, StoreError
from sitecrawl.report.templates import fill, render_page
from sitecrawl.report.verdict import count_pages, is_settled, what_fell_short
from sitecrawl.store import RunRecord, SiteStore, Store
from sitecrawl.store.records import RunKind
from sitecrawl.system.files import locked, write_atomically

logger = logging.getLogger(__name__)

TITLE = "<title>All sites: sitecrawl overview</title>"  # by which we know the page as ours
# A row is one line of overview_row.html. Its group and counts come first, so that lines sort worst first.
ROW_START = '<tr data-order="'
ROW = re.compile(ROW_START + r'[0-6][\d ]+" data-link="(?P<folder>[^"/]+)/report.html"')
PRIVATE = " data-private "
GROUPS = FAILED, NEW, LATE, PARTIAL, ERRORS, WARNINGS, FINE = range(7)  # overview.js finds the late ones
CHANGES = {"new": "added", "changed": "changed", "removed": "removed"}
MAX_CAUSE_LENGTH = 120  # so that a few failed sites still fit on the first screen
HOUR = 3600
RECENT_GAPS = 14  # two weeks of nightly runs, so that a new schedule soon counts
FEW_GAPS = 5  # of more than these, the longest may have been an outage
TREND_WIDTH, TREND_HEIGHT = 100, 20  # the viewBox in overview_row.html


def update_overview(folder: Path, report: dict[str, Any] | None, site: SiteStore | None = None) -> None:
    """Put a report into the row of the site whose folder this is, or take the row out. Fails no run."""
    page = folder.parent / "index.html"
    try:
        if not (folder.parent.is_dir() and (report or page.exists())):
            return
        row = report and site_row(site, quote(folder.name), report)
        with locked(folder.parent):
            text = page.read_text("utf-8", "replace") if page.exists() else TITLE
            if TITLE not in text:
                logger.warning("There is no overview of the sites, as %s is not our file", page)
                return
            rows = _other_rows(text, folder, site.store if site else None) + ([row] if row else [])
            if rows:
                is_private = any(PRIVATE in each for each in rows)
                write_atomically(page, [render_overview(rows).encode(errors="replace")], private=is_private)
            else:
                page.unlink(missing_ok=True)
    except (OSError, StoreError) as error:
        logger.warning("Cannot update %s: %s", page, error)


def render_overview(rows: Iterable[str]) -> str:
    groups: list[list[str]] = [[] for _ in GROUPS]
    for row in sorted(rows):
        groups[int(row[len(ROW_START)])].append(row)
    return render_page("overview", groups=groups)


def site_row(site: SiteStore | None, link: str, report: dict[str, Any] | None = None) -> str:
    """`link` leads to the folder of its report.html. Empty if no run has a report, stored or given."""
    runs = {run.number: run for run in site.runs.scan(["kind", "report"])} if site else {}
    if report:  # it is stored only after it has been written
        runs.setdefault(report["run"], RunRecord(report["run"])).report = report
    if not (reported := [run for run in runs.values() if run.report]):
        return ""
    latest = reported[-1].report
    crawls = [run.report for run in reported if run.kind is RunKind.CRAWL] or [latest]
    starts = [datetime.fromisoformat(each["startedAt"]) for each in crawls]
    pages = [count_pages(run.report) for run in reported if is_settled(run.report)]
    counts, changes = count_rows(latest["findings"]), latest["changes"]
    group, result = _standing(latest, counts)
    return fill(
        "overview_row.html",
        report=latest,
        link=f"{link}/report.html",
        is_private=site.is_private if site else latest["private"],
        group=group,
        result=result,
        counts=counts,
        changes=[f"{changes[name]:,} {word}" for name, word in CHANGES.items() if changes[name]],
        is_settled=is_settled(latest),
        shortfall=what_fell_short(latest, pages[-1] if pages else 0),
        cause=clip(printable(latest["errors"][0]), MAX_CAUSE_LENGTH) if latest["errors"] else "",
        started=starts[-1],
        due=_due([start.timestamp() for start in starts], crawls[-1]["durationMs"] / 1000),
        pages=pages,
        trend=_trend(pages),
    ).replace("\n", " ")


def _other_rows(text: str, folder: Path, store: Store | None) -> list[str]:
    """A row goes with its folder. A new page gets one for each report that is there."""
    rows = {unquote(row["folder"]): line for line in text.split("\n") if (row := ROW.match(line))}
    others = set(os.listdir(folder.parent)) - {folder.name}  # noqa: PTH208 (a Path for each is slow)
    if store and not rows:
        known = set(store.sites(RunRecord))
        for name in others:  # on Windows, it spells a colon as %3A
            if unquote(name) in known and (folder.parent / name / "report.html").is_file():
                rows[name] = site_row(SiteStore(store, unquote(name)), quote(name))
    return [row for name, row in rows.items() if row and name in others]


def _standing(report: dict[str, Any], counts: dict[str, int]) -> tuple[int, str]:
    """The row's group, and the site's result in a word."""
    if not is_settled(report) and not report["interrupted"]:
        return FAILED, "failed"
    if report["exitCode"] == Exit.PARTIAL or not report["totalIngested"]:
        group, result = PARTIAL, "partial"
    elif counts["errors"] or report["exitCode"] == Exit.FINDINGS:
        group, result = ERRORS, "errors" if counts["errors"] else "findings"
    else:
        group, result = (WARNINGS, "warnings") if counts["warnings"] else (FINE, "ok")
    return NEW if counts["newErrors"] or counts["newWarnings"] else group, result


def _due(starts: Sequence[float], duration: float) -> int | None:
    """When the next run should have ended, by the site's habit. A few runs within an hour are no habit."""
    gaps = sorted(later - earlier for earlier, later in pairwise(starts[-RECENT_GAPS - 1 :]))
    if len(gaps) < 2 or starts[-1] - starts[0] < HOUR:
        return None
    # The usual gap is a long one, since a schedule may leave out the weekends.
    usual = gaps[-2] if len(gaps) > FEW_GAPS and gaps[-2] > HOUR else gaps[-1]
    grace = max(usual / 10, HOUR)  # schedulers start late, and a run may take longer than the last
    return round(starts[-1] + usual + duration + grace)


def _trend(pages: Sequence[int]) -> str:
    """The top of an area. Its scale starts at zero, so that only a real loss looks steep."""
    step, top = TREND_WIDTH / max(len(pages) - 1, 1), max([*pages, 1])
    points = ((at * step, TREND_HEIGHT * (1 - count / top)) for at, count in enumerate(pages))
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
