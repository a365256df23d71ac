"""What a site's runs did: how each ended, what it changed, and what the site remembers of them."""

from collections.abc import Iterator
from typing import Any

from sitecrawl.display import moment
from sitecrawl.errors import Exit
from sitecrawl.memory import Memory, Start
from sitecrawl.outcomes import Reason
from sitecrawl.store import ChangeKind, Not, Range, RunRecord, SiteStore, State, is_busy
from sitecrawl.store.diffs import page_diff
from sitecrawl.store.records import RunKind
from sitecrawl.values import Change

RESULTS = {Exit.OK: "ok", Exit.PARTIAL: "partial", Exit.FINDINGS: "findings", Exit.BUSY: "busy"}
TOTALS = ("totalDiscovered", "totalFiltered", "totalIngested", "totalFailed")
REPORTED = ("exitCode", *TOTALS, "durationMs", "message", "errors", "complete")


def changes_in(site: SiteStore, runs: Range, *, diff: bool) -> Iterator[Change]:
    for page in site.pages.scan(batch_size=50, changed_in=runs, change=Not(ChangeKind.NONE)):
        text = page_diff(site, page, int(runs.above or 0)) if diff else None
        if page.state == State.LIVE:
            yield Change.from_record(page, diff=text)
        else:
            yield Change(
                url=page.url,
                change=page.change.value,
                run=page.changed_in,
                alias_of=page.alias_of or None,
                reason=page.why.value or None,
                why=page.why.meaning or None,
                diff=text,
            )


def describe_runs(site: SiteStore) -> list[dict[str, Any]]:
    """Newest first, as `sitecrawl runs --json` prints them."""
    # Asked on both sides of the scan, or a run that begins or ends meanwhile would look killed.
    was_held = is_busy(site)
    runs = list(site.runs.scan(["open", "kind", "started_at", "finished_at", "options", "report"]))
    is_held = was_held or is_busy(site)
    return [_describe(run, is_running=run.open and is_held) for run in reversed(runs)]


def describe_site(site: SiteStore) -> dict[str, Any]:
    """As `sitecrawl sites --json` prints it. A site that was only built has no run."""
    from sitecrawl.audit.findings import count_rows  # these are slow to import, and reading does without
    from sitecrawl.report.files import stored_report

    last = next(iter(describe_runs(site)), {})
    report = stored_report(site)
    return {
        "site": site.name,
        "pages": site.pages.count(state=State.LIVE),
        **{key: last.get(key) for key in ("run", "result", "exitCode", "sitemapUrl", "startedAt")},
        **count_rows(report["findings"] if report else []),
    }


def describe_memory(site: SiteStore) -> Iterator[dict[str, Any]]:
    """As `sitecrawl sites SITE --json` prints it. Options of the whole site have no start."""
    memory = Memory(site)
    for start in (Start("", memory.values), *memory.starts):
        for name, (value, source) in start.values.items():
            yield {"start": start.address or None, "option": name, "value": value, "source": str(source)}
        if start.spider:
            yield {"start": start.address, "option": "spider", "value": start.spider, "source": "argument"}


def result_of(report: dict[str, Any]) -> str:
    return Reason.INTERRUPTED if report["interrupted"] else RESULTS.get(report["exitCode"], "failed")


def _describe(run: RunRecord, *, is_running: bool) -> dict[str, Any]:
    # A resumed run still has the report of its first part.
    report = run.report if run.finished_at and not is_running else {}
    unended = "running" if is_running else "killed"
    result = result_of(report) if report else unended
    if report and run.kind is RunKind.FORGET:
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
