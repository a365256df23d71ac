"""What a site's runs changed, and how each of them ended."""

from collections.abc import Iterator
from typing import Any

from sitecrawl.display import moment
from sitecrawl.errors import Exit
from sitecrawl.library.explaining import in_words
from sitecrawl.library.values import Change
from sitecrawl.store import Range, RunRecord, SiteStore, State, is_busy
from sitecrawl.store.diffs import page_diff
from sitecrawl.store.exports import export_page

RESULTS = {Exit.OK: "ok", Exit.PARTIAL: "partial", Exit.FINDINGS: "findings", Exit.BUSY: "busy"}
TOTALS = ("totalDiscovered", "totalFiltered", "totalIngested", "totalFailed")
REPORTED = ("exitCode", *TOTALS, "durationMs", "message", "errors", "complete")
FORGET_MESSAGE = "Forgot "  # how the message of `forget --matching` begins


def changes_in(site: SiteStore, runs: Range, *, diff: bool) -> Iterator[Change]:
    for page in site.pages.scan(batch_size=50, changed_in=runs, change=["new", "changed", "removed"]):
        facts = export_page(page)
        if page.change == "removed" and page.why:
            facts |= {"reason": page.why, "why": in_words(page.why)}
        yield Change(**facts, diff=page_diff(site, page, int(runs.above or 0)) if diff else None)


def describe_runs(site: SiteStore) -> list[dict[str, Any]]:
    """Newest first, as `sitecrawl runs --json` prints them."""
    # Asked on both sides of the scan, or a run that begins or ends meanwhile would look killed.
    was_held = is_busy(site)
    runs = list(site.runs.scan(["open", "started_at", "finished_at", "options", "report"]))
    is_held = was_held or is_busy(site)
    return [_describe(run, is_running=run.open and is_held) for run in reversed(runs)]


def describe_site(site: SiteStore) -> dict[str, Any]:
    """As `sitecrawl sites --json` prints it. A site that was only built has no run."""
    last = next(iter(describe_runs(site)), {})
    return {
        "site": site.name,
        "pages": site.pages.count(state=State.LIVE),
        **{key: last.get(key) for key in ("run", "result", "exitCode", "sitemapUrl", "startedAt")},
    }


def result_of(report: dict[str, Any]) -> str:
    return "interrupted" if report["interrupted"] else RESULTS.get(report["exitCode"], "failed")


def _describe(run: RunRecord, *, is_running: bool) -> dict[str, Any]:
    # A resumed run still has the report of its first part.
    report = run.report if run.finished_at and not is_running else {}
    result = result_of(report) if report else "running" if is_running else "killed"
    if report and report["message"].startswith(FORGET_MESSAGE):
        # It crawled nothing: its report keeps the last crawl's figures only for report.html.
        result, report = "forgot", {key: report[key] for key in ("durationMs", "message")}
    return {
        "run": run.number,
        "result": result,
        "success": result in ("ok", "forgot"),
        "resumable": run.open and not is_running,
        "sitemapUrl": run.options.get("url"),
        "startedAt": moment(run.started_at),
        "finishedAt": moment(run.finished_at) if report else None,
        **{key: report.get(key) for key in REPORTED},
    }
