"""report.html: one self-contained file, with the verdict first and then findings, changes and sitemaps."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from sitecrawl.audit.findings import IGNORED, count_rows
from sitecrawl.outcomes import Reason
from sitecrawl.report.table import table_data
from sitecrawl.report.templates import render_page
from sitecrawl.report.verdict import count_pages, is_settled, verdict
from sitecrawl.store import Page, Range, RunRecord, SiteStore, State
from sitecrawl.store.diffs import Edit, Span, edits, version_after

# These limits keep the page quick to write and to open, however large the site.
MAX_SITEMAPS = 500
MAX_STALE_PAGES = 100
MAX_EDITS, MAX_SPANS = 12, 120  # of one page, and of one edit
MAX_MARKED_LENGTH, MAX_CONTEXT_LENGTH = 600, 160
MAX_COMPARED_CHARACTERS = 2_000_000  # for the diffs of all pages together
MEANINGS = {reason.value: reason.meaning for reason in Reason}
FILTER_FIXES = {
    "pattern": "Check include, exclude and the folder of the start URL.",
    "host": "Correct the base URL in the sitemap's generator, or name the host in allowed_hosts.",
    "not_text": "To store PDF and Office files as pages, crawl with documents.",
}


def render(report: dict[str, Any], site: SiteStore | None) -> str:
    run = site.last_run() if site else None
    if run and run.number != report["run"]:  # a later run has replaced the listings and the findings' rows
        run = None
    table = table_data(report, site, run) if site and run else {"rows": [], "findings": {}}
    pages = site.pages.count(state=State.LIVE) if site and not is_settled(report) else count_pages(report)
    return render_page(
        "report",
        report=report,
        verdict=verdict(report, pages),
        worst=_worst_problem(report),
        pages=pages,
        rows=count_rows(report["findings"]),
        changes=_changed_pages(report, site, run),
        ignored=site.note(IGNORED, {}) if site and run else {},
        settled=is_settled(report),
        is_rerun=(report["run"] or 0) > 1,
        started=datetime.fromisoformat(report["startedAt"]),
        duration=_duration(report["durationMs"]),
        bars=[(Reason(name).outcome, name, count) for name, count in report["reasons"].items()],
        meanings=MEANINGS,
        tree=_tree(report["sitemaps"]),
        table=table,
        # Without "<", nothing in the data can end its script element.
        data=json.dumps(table, separators=(",", ":")).replace("<", "\\u003c"),
        site_word=shlex.quote(report["site"]),
    )


def _duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"


# The first screen


class Problem(NamedTuple):
    title: str
    rows: int
    fix: str
    anchor: str  # of the section that tells more


def _worst_problem(report: dict[str, Any]) -> Problem | None:
    # An empty release is only the effect of whatever else went wrong.
    findings = [finding for finding in report["findings"] if finding["code"] != "empty_release"]
    if report["totalFiltered"] and not report["totalIngested"] and not report["totalFailed"]:
        reason = max(report["reasons"], key=report["reasons"].get)
        if reason in FILTER_FIXES or not findings:
            title = f"The cause: {MEANINGS[reason]}"
            fix = FILTER_FIXES.get(reason, "The table of URLs gives the cause for each.")
            return Problem(title, report["reasons"][reason], fix, "urls")
    if findings := findings or report["findings"]:
        peers = [finding for finding in findings if finding["severity"] == findings[0]["severity"]]
        worst = next((finding for finding in peers if finding["new"]), peers[0])
        return Problem(worst["title"], worst["count"], worst["fix"], f"finding-{worst['code']}")
    return None


# The changes


class ChangedPage(NamedTuple):
    url: str
    note: str = ""
    edits: Sequence[Edit] = ()


def _changed_pages(
    report: dict[str, Any], site: SiteStore | None, run: RunRecord | None
) -> dict[str, list[ChangedPage]]:
    """The first pages of each kind of change. Without the run's store, only their URLs are known."""
    urls = report["changedUrls"]
    changes = {kind: [ChangedPage(url) for url in urls[kind]] for kind in ("new", "changed", "removed")}
    if site and run:
        removed = site.pages.get_many(urls["removed"], ["why", "alias_of"])
        stale = site.pages.scan(["why"], state=State.LIVE, stale=True, changed_in=Range(up_to=run.since))
        changes["changed"] = list(_edits(site, run, urls["changed"]))
        changes["removed"] = [ChangedPage(url, _why(removed.get(url, Page(url)))) for url in urls["removed"]]
        shown = min(report["changes"]["stale"], MAX_STALE_PAGES)
        changes["stale"] = [ChangedPage(page.url, _why(page)) for page in islice(stale, shown)]
    return changes


def _why(page: Page) -> str:
    return f"it became an alias of {page.alias_of}" if page.alias_of else MEANINGS.get(page.why, "")


def _edits(site: SiteStore, run: RunRecord, urls: list[str]) -> Iterator[ChangedPage]:
    """The changed pages, each with its diff until MAX_COMPARED_CHARACTERS have been compared."""
    allowance = MAX_COMPARED_CHARACTERS
    for url in urls:
        page = site.pages.get(url) if allowance > 0 else None
        allowance -= len(page.markdown) if page else 0
        before = version_after(site, page, run.since) if page and allowance > 0 else None
        found = list(islice(edits(before, page), MAX_EDITS + 1)) if page and before else []
        note = f"its first {MAX_EDITS} edits" if len(found) > MAX_EDITS else ""
        if before and not found:
            note = "its words are the same: something else changed, such as the id of a heading"
        yield ChangedPage(url, note, [Edit(name, list(_shorten(spans))) for name, spans in found[:MAX_EDITS]])


def _shorten(spans: list[Span]) -> Iterator[Span]:
    """A long span keeps its two ends, or at the edge of a passage the one that touches a change."""
    for at, (text, mark) in enumerate(spans[:MAX_SPANS]):
        half = (MAX_MARKED_LENGTH if mark else MAX_CONTEXT_LENGTH) // 2
        head = text[:half].rsplit(" ", 1)[0] if mark or at > 0 else ""
        tail = text[-half:].split(" ", 1)[-1] if mark or at < len(spans) - 1 else ""
        yield Span(f"{head} … {tail}" if len(text) > 2 * half else text, mark)
    if len(spans) > MAX_SPANS:
        yield Span(" … and more")


# The sitemaps


def _tree(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each sitemap before its children. Of very many, those with faults are kept, with their ancestors."""
    parents = {file["url"]: file["parent"] for file in files}
    kept: set[str] = set()
    for file in sorted(files, key=_faults_first):
        if len(kept) >= MAX_SITEMAPS:
            break
        url = file["url"]
        while url in parents and url not in kept:
            kept.add(url)
            url = parents[url]
    children = defaultdict(list)
    for file in reversed(files):
        if file["url"] in kept:
            children[file["parent"] if file["parent"] in kept else ""].append(file)
    tree, pending = [], children[""]
    while pending:
        tree.append(pending.pop())
        pending += children.pop(tree[-1]["url"], [])
    return tree


def _faults_first(file: dict[str, Any]) -> tuple[bool, bool]:
    return file["status"] not in ("failed", "partial"), not file["repairs"]
