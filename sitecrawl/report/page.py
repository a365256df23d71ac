"""report.html: one self-contained file, with the verdict first and then findings, changes and sitemaps."""

import base64
import hashlib
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from importlib import resources
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from sitecrawl.audit.findings import IGNORED
from sitecrawl.display import clip, counted
from sitecrawl.errors import REFUSED_OR_FAILED, Exit
from sitecrawl.outcomes import Reason
from sitecrawl.report.table import table_data
from sitecrawl.store import Page, Range, RunRecord, SiteStore, State
from sitecrawl.store.diffs import page_diff
from sitecrawl.version import __version__

if TYPE_CHECKING:
    from jinja2 import Template

MAX_SITEMAPS = 500
MAX_STALE_PAGES = 100
MAX_DIFF_LINES = 60
MAX_LINE_LENGTH = 500
MAX_COMPARED_CHARACTERS = 2_000_000  # for the diffs of all pages together, which bounds the report's time
MEANINGS = {reason.value: reason.meaning for reason in Reason}
WEB_URL = re.compile(r"https?://[^\s/?#]\S*", re.IGNORECASE | re.ASCII)
FILTER_FIXES = {
    "pattern": "Check include, exclude and the folder of the start URL.",
    "host": "Correct the base URL in the sitemap's generator, or name the host in allowed_hosts.",
    "not_text": "To store PDF and Office files as pages, crawl with documents.",
}
LOOK_AT_THE_ROWS = "The table of URLs gives the cause for each."


def render(report: dict[str, Any], site: SiteStore | None) -> str:
    run = site.last_run() if site else None
    if run and run.number != report["run"]:  # a later run has replaced the listings and the findings' rows
        run = None
    table = table_data(report, site, run) if site and run else {"rows": [], "findings": {}}
    script = _read("report.js")
    return _template().render(
        report=report,
        verdict=_verdict(report),
        worst=_worst_problem(report),
        totals=_explain_totals(report),
        changes=_changed_pages(report, site, run),
        ignored=site.note(IGNORED, {}) if site and run else {},
        settled=report["exitCode"] not in REFUSED_OR_FAILED and not report["interrupted"],
        started=datetime.fromisoformat(report["startedAt"]).strftime("%Y-%m-%d %H:%M UTC"),
        duration=_duration(report["durationMs"]),
        bars=[(Reason(name).outcome, name, count) for name, count in report["reasons"].items()],
        meanings=MEANINGS,
        tree=_tree(report["sitemaps"]),
        table=table,
        # Without "<", nothing in the data can end its script element.
        data=json.dumps(table, separators=(",", ":")).replace("<", "\\u003c"),
        site_word=shlex.quote(report["site"]),
        style=_read("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    environment.filters |= {"number": "{:,}".format, "link": _link}
    return environment.from_string(_read("report.html"))


def _read(name: str) -> str:
    return resources.files("sitecrawl.report").joinpath(name).read_text(encoding="utf-8")


def _link(url: str) -> str:
    from markupsafe import Markup

    html = '<a class="url" href="{0}">{0}</a>' if WEB_URL.fullmatch(url) else '<span class="url">{0}</span>'
    return Markup(html).format(url)


def _duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"


# The first screen


class Verdict(NamedTuple):
    tone: str  # a severity, or "good"
    headline: str


class Problem(NamedTuple):
    title: str
    rows: int
    fix: str
    anchor: str  # of the section that tells more


def _verdict(report: dict[str, Any]) -> Verdict:
    findings, discovered = report["findings"], report["totalDiscovered"]
    ingested, failed = report["totalIngested"], report["totalFailed"]
    if report["interrupted"]:
        return Verdict("warning", "The run was stopped early")
    if report["exitCode"] == Exit.FAILED:
        return Verdict("error", "The run failed")
    if failed > ingested:
        return Verdict("error", f"{failed:,} of {counted(failed + ingested, 'URL')} failed")
    if not ingested:
        cause = "every URL was filtered" if discovered else "no URL was found"
        return Verdict("error", f"Nothing was ingested: {cause}")
    if report["exitCode"] == Exit.PARTIAL:
        return Verdict("warning", "The run finished only in part")
    if report["exitCode"] == Exit.FINDINGS:
        return Verdict("error", "The site failed its audit")
    if findings:
        return Verdict(findings[0]["severity"], f"Done, with {counted(len(findings), 'finding')}")
    return Verdict("good", "Done, and nothing to fix")


def _worst_problem(report: dict[str, Any]) -> Problem | None:
    # An empty release is only the effect of whatever else went wrong.
    findings = [finding for finding in report["findings"] if finding["code"] != "empty_release"]
    if report["totalFiltered"] and not report["totalIngested"] and not report["totalFailed"]:
        reason = max(report["reasons"], key=report["reasons"].get)
        if reason in FILTER_FIXES or not findings:
            title = f"Filtered as {reason}: {MEANINGS[reason]}"
            fix = FILTER_FIXES.get(reason, LOOK_AT_THE_ROWS)
            return Problem(title, report["reasons"][reason], fix, "urls")
    if worst := next(iter(findings or report["findings"]), None):
        return Problem(worst["title"], worst["count"], worst["fix"], f"finding-{worst['code']}")
    return None


def _explain_totals(report: dict[str, Any]) -> dict[str, str]:
    """Why a total differs from the one beside it, under the keys "tried", "pages" and "release"."""
    ingested, changes, release = report["totalIngested"], report["changes"], report["release"]
    pages = sum(count for change, count in changes.items() if change != "removed")
    notes = {}
    if filtered := report["totalFiltered"]:
        notes["tried"] = f"Of the {report['totalDiscovered']:,} discovered, filters left out {filtered:,}."
    if pages != ingested:
        cause = (
            "the store also keeps pages that this run did not confirm, such as stale ones"
            if pages > ingested
            else "some of those were held back, or their pages were removed"
        )
        holds = f"{'would hold' if report['dryRun'] else 'holds'} {counted(pages, 'page')}"
        notes["pages"] = f"The site {holds} for {counted(ingested, 'ingested URL')}: {cause}."
    if release and release["urls"] != pages:
        if release.get("held"):
            notes["release"] = "This run's release was held back by hold_on."
        else:
            notes["release"] = (
                f"That is not the site's {counted(pages, 'page')}, as a sitemap also lists files and "
                "declared pages, and leaves out those that name another canonical URL or may not be indexed."
            )
    return notes


# The changes


class ChangedPage(NamedTuple):
    url: str
    note: str = ""
    diff: tuple[str, ...] = ()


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
        diff = page_diff(site, page, run.since) if page and allowance > 0 else None
        if diff is None:
            yield ChangedPage(url)
        elif not diff:
            yield ChangedPage(url, "its text is the same: its title, description or other metadata changed")
        else:
            lines = diff.removesuffix("\n").split("\n")[2:]  # the first two only name the page
            is_cut = len(lines) > MAX_DIFF_LINES
            note = f"the first {MAX_DIFF_LINES} of {len(lines):,} lines" if is_cut else ""
            shown = tuple(clip(line, MAX_LINE_LENGTH) for line in lines[:MAX_DIFF_LINES])
            yield ChangedPage(url, note, shown)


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
