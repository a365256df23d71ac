"""How a run went, in words for the site's owner."""

from typing import Any, NamedTuple

from sitecrawl.audit.findings import count_rows
from sitecrawl.display import counted
from sitecrawl.errors import REFUSED_OR_FAILED, Exit
from sitecrawl.outcomes import Reason


class Verdict(NamedTuple):
    tone: str  # a severity, or "good"
    headline: str


def is_settled(report: dict[str, Any]) -> bool:
    """Whether the run came far enough to count the site's pages and to audit them."""
    return report["exitCode"] not in REFUSED_OR_FAILED and not report["interrupted"]


def count_pages(report: dict[str, Any]) -> int:
    """The live pages after a settled run."""
    return sum(count for change, count in report["changes"].items() if change != "removed")


def verdict(report: dict[str, Any], stored_pages: int) -> Verdict:
    of_the_audit = _of_the_audit(report)
    if not (shortfall := what_fell_short(report, stored_pages)):
        return of_the_audit
    return Verdict("error", shortfall.headline) if of_the_audit.tone == "error" else shortfall


def what_fell_short(report: dict[str, Any], stored_pages: int) -> Verdict | None:
    """None if the run checked the site as a whole, so that its findings tell the rest."""
    discovered, ingested, failed = (report[f"total{name}"] for name in ("Discovered", "Ingested", "Failed"))
    if report["interrupted"]:
        return Verdict("warning", f"The check was stopped early{_kept(stored_pages)}")
    if not is_settled(report):
        return Verdict("error", f"The site could not be checked{_kept(stored_pages)}")
    is_partial, kept = report["exitCode"] == Exit.PARTIAL, _kept(report["changes"]["stale"])
    if failed > ingested or (failed and is_partial):
        tone = "error" if failed > ingested else "warning"
        return Verdict(tone, f"{failed:,} of {counted(failed + ingested, 'URL')} failed{kept}")
    if not ingested:
        cause = "every URL was left out" if discovered else "no URL was found"
        return Verdict("error", f"No page was read: {cause}{kept}")
    if is_partial:
        return Verdict("warning", f"The check finished only in part{kept}")
    if capped := report["reasons"].get(Reason.CAP):
        checked = f"{discovered - capped:,} of {discovered:,} URLs"
        return Verdict("warning", f"Only {checked} were checked, as max_pages sets a cap")
    return None


def _kept(pages: int) -> str:
    return f". {counted(pages, 'saved page')} {'was' if pages == 1 else 'were'} kept" if pages else ""


def _of_the_audit(report: dict[str, Any]) -> Verdict:
    findings, rows = report["findings"], count_rows(report["findings"])
    faults = [counted(rows[f"{noun}s"], noun) for noun in ("error", "warning") if rows[f"{noun}s"]]
    if findings:
        notices = counted(sum(finding["count"] for finding in findings), "notice")
        tone = "error" if report["exitCode"] == Exit.FINDINGS else findings[0]["severity"]
        return Verdict(tone, f"{' and '.join(faults)} to fix" if faults else f"{notices} to look at")
    if not report["complete"]:
        return Verdict("notice", "No faults in the pages that were checked, but there may be more pages")
    return Verdict("good", "Nothing to fix")
