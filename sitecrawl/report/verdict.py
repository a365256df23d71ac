"""The report's first screen: what happened, the worst problem with its fix, and what the totals mean."""

from typing import Any, NamedTuple

from sitecrawl import outcomes
from sitecrawl.errors import Exit
from sitecrawl.report.text import counted

FILTER_FIXES = {
    "pattern": "Check include, exclude and the folder of the start URL.",
    "host": "Correct the base URL in the sitemap's generator, or name the host in allowed_hosts.",
    "not_text": "To store PDF and Office files as pages, crawl with documents.",
}
LOOK_AT_THE_ROWS = "The table of URLs gives the cause for each."


class Verdict(NamedTuple):
    tone: str  # a severity, or "good"
    headline: str


class Problem(NamedTuple):
    title: str
    rows: int
    fix: str
    anchor: str  # of the section that tells more


def verdict_of(report: dict[str, Any]) -> Verdict:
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


def worst_problem(report: dict[str, Any]) -> Problem | None:
    # An empty release is only the effect of whatever else went wrong.
    findings = [finding for finding in report["findings"] if finding["code"] != "empty_release"]
    if report["totalFiltered"] and not report["totalIngested"] and not report["totalFailed"]:
        reason = max(report["reasons"], key=report["reasons"].get)
        if reason in FILTER_FIXES or not findings:
            title = f"Filtered as {reason}: {outcomes.REASONS[reason]}"
            fix = FILTER_FIXES.get(reason, LOOK_AT_THE_ROWS)
            return Problem(title, report["reasons"][reason], fix, "urls")
    if worst := next(iter(findings or report["findings"]), None):
        return Problem(worst["title"], worst["count"], worst["fix"], f"finding-{worst['code']}")
    return None


def explain_totals(report: dict[str, Any]) -> dict[str, str]:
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
