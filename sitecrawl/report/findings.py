"""The audit: what is wrong with a site's sitemaps and pages, worst first."""

from collections import defaultdict
from collections.abc import Sequence

from sitecrawl.config import Options
from sitecrawl.config.ignoring import split_entry
from sitecrawl.config.values import fold, suggestion
from sitecrawl.errors import UsageError
from sitecrawl.fetch.scope import Scope
from sitecrawl.report.catalogue import KINDS, SEVERITIES
from sitecrawl.report.checks.hreflang import check_hreflang
from sitecrawl.report.checks.links import check_link_targets, check_orphans
from sitecrawl.report.checks.listed import check_listed
from sitecrawl.report.checks.seo import check_seo
from sitecrawl.report.checks.sitemaps import check_release, check_sitemaps
from sitecrawl.report.checks.subject import Subject
from sitecrawl.report.checks.unlisted import check_unlisted
from sitecrawl.report.collector import Collector, Finding
from sitecrawl.store import RunRecord, SitemapFile, SiteStore
from sitecrawl.store.site import DISCOVERED

__all__ = ["Finding", "audit", "check_codes", "check_options", "codes_named", "failing"]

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


def check_options(options: Options) -> None:
    check_codes(options.fail_on)
    check_codes(options.hold_on, "hold_on")
    check_codes([split_entry(entry)[0] for entry in options.ignore_findings], "ignore_findings")


def check_codes(codes: Sequence[str], option: str = "fail_on") -> None:
    """Raise a UsageError for a word that names no finding."""
    for word in codes:
        if fold(word) not in FOLDED:
            hint = suggestion(word, SELECTIONS) or f"; choose from {', '.join(sorted(SELECTIONS))}"
            raise UsageError(f"{option}: unknown finding {word}{hint}")


def codes_named(words: Sequence[str]) -> set[str]:
    return {code for word in words for code in FOLDED.get(fold(word), ())}


def failing(findings: Sequence[Finding], fail_on: Sequence[str]) -> list[Finding]:
    chosen = codes_named(fail_on)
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
    """Judge what the store holds, and store the rows. Nothing is fetched. The caller holds the lock."""
    collector, subject = Collector(site, _ignored_patterns(options)), Subject(site, run, options, scope)
    check_sitemaps(sitemaps, collector)
    if run.settled:  # otherwise the listings may be an older run's, and the pages have no verdicts yet
        check_listed(subject, collector)
        check_hreflang(subject, collector)
        check_link_targets(subject, collector)
        # A feed lists only the latest pages, so absence from it says nothing.
        is_all_listed = exhaustive and any(file.kind in ("urlset", "text") for file in sitemaps)
        if is_all_listed:
            check_unlisted(subject, collector)
        if options.audit == "seo":
            check_seo(subject, collector)
            # Any page that was not fetched might hold the link.
            unfetched = (site.listings.count(reason=["", "cap"], **way) for way in DISCOVERED)
            if is_all_listed and not any(unfetched):
                check_orphans(subject, collector)
    check_release(subject, release_warnings, collector)
    return collector.finish()


def _ignored_patterns(options: Options) -> dict[str, list[str]]:
    """For each code. A severity stands for itself alone here: ignoring notices must not hide errors."""
    patterns = defaultdict(list)
    for word, pattern in map(split_entry, options.ignore_findings):
        for code in codes_named([word]):
            if fold(word) not in SEVERITIES or KINDS[code].severity == fold(word):
                patterns[code].append(pattern)
    return patterns
