"""The audit: what is wrong with a site's sitemaps and pages, worst first."""

from collections.abc import Sequence

from sitecrawl.config import Options
from sitecrawl.config.values import fold, suggestion
from sitecrawl.errors import UsageError
from sitecrawl.fetch.scope import Scope
from sitecrawl.report.catalogue import KINDS, SEVERITIES
from sitecrawl.report.checks.hreflang import check_hreflang
from sitecrawl.report.checks.links import check_links
from sitecrawl.report.checks.listed import check_listed
from sitecrawl.report.checks.sitemaps import check_release, check_sitemaps
from sitecrawl.report.checks.subject import Subject
from sitecrawl.report.ledger import Finding, Ledger
from sitecrawl.store import RunRecord, SitemapFile, SiteStore

__all__ = ["Finding", "audit", "check_codes", "failing"]

# What each word of fail_on stands for. A severity includes the worse ones.
SELECTIONS = {
    **{code: {code} for code in KINDS},
    **{
        severity: {code for code, kind in KINDS.items() if kind.severity in SEVERITIES[: rank + 1]}
        for rank, severity in enumerate(SEVERITIES)
    },
    "any": set(KINDS),
}
FOLDED = {fold(word): codes for word, codes in SELECTIONS.items()}


def check_codes(codes: Sequence[str]) -> None:
    """Raise a UsageError for a fail_on entry that names no finding."""
    for word in codes:
        if fold(word) not in FOLDED:
            hint = suggestion(word, SELECTIONS) or f"; choose from {', '.join(sorted(SELECTIONS))}"
            raise UsageError(f"fail_on: unknown finding {word}{hint}")


def failing(findings: Sequence[Finding], fail_on: Sequence[str]) -> list[Finding]:
    chosen = {code for word in fail_on for code in FOLDED.get(fold(word), ())}
    return [finding for finding in findings if finding.code in chosen]


def audit(
    site: SiteStore,
    run: RunRecord,
    options: Options,
    scope: Scope,
    sitemaps: Sequence[SitemapFile],
    release_warnings: Sequence[tuple[str, str, str]],
    *,
    exhaustive: bool,
) -> list[Finding]:
    """Judge what the store holds. Nothing is fetched."""
    ledger, subject = Ledger(), Subject(site, run, options, scope)
    check_sitemaps(sitemaps, ledger)
    if run.settled:  # otherwise the listings may be an older run's, and the pages have no verdicts yet
        check_listed(subject, ledger)
        check_hreflang(subject, ledger)
        # A feed lists only the latest pages, so absence from it says nothing.
        if exhaustive and any(file.kind in ("urlset", "text") for file in sitemaps):
            check_links(subject, ledger)
    check_release(subject, release_warnings, ledger)
    return ledger.findings()
