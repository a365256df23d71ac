"""Builds a run's report, and with it the exit code, from what the store holds."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

from sitecrawl import evidence, outcomes
from sitecrawl.audit.checks import audit_run
from sitecrawl.audit.findings import Finding, failing
from sitecrawl.config import Options
from sitecrawl.display import counted
from sitecrawl.errors import Exit, SitecrawlError
from sitecrawl.outcomes import Outcome, Reason
from sitecrawl.release import Published
from sitecrawl.report.files import describe_sitemaps
from sitecrawl.report.hints import hints
from sitecrawl.search import SyncResult
from sitecrawl.sitemaps.discovery import why_none_was_read
from sitecrawl.store import Listing, Not, Range, RunRecord, SiteStore, State, batched
from sitecrawl.store.plan import Plan
from sitecrawl.store.records import IN_THE_SITEMAP
from sitecrawl.store.site import DISCOVERED, UNCAPPED

Report = dict[str, Any]

REPORT_VERSION = 1
# These keep a report small, as the store holds those of many runs.
MAX_ERRORS = 100
MAX_CHANGE_EXAMPLES = 100
MAX_WAITING_EXAMPLES = 3
CHANGES = ("new", "changed", "removed")
MAY_HIDE_PAGES = {Reason.CAP, Reason.TRAP, Reason.LINK_DEPTH}


@dataclass
class Ending:
    """What the end of a run knows that is not in the store."""

    errors: list[str] = field(default_factory=list)
    failure: str = ""
    failure_code: Exit = Exit.FAILED
    interrupted: bool = False
    held_back: int = 0  # pages whose removal or overwriting the guard stopped
    synced: SyncResult | None = None
    published: Published | None = None
    findings: list[Finding] | None = None  # set if the site was audited before its release was activated


def bare_report(options: Options, failure: str, started_at: float) -> Report:
    """The report of a run that has no store to count from."""
    return {
        "success": False,
        "sitemapUrl": options.url,
        **_totals({}),
        "durationMs": round((time.time() - started_at) * 1000),
        "message": "Ingested 0 of 0 sitemap URLs.",
        "errors": [failure] if failure else None,
        "complete": False,
        "exitCode": int(Exit.FAILED),
        "version": REPORT_VERSION,
        "site": options.site_name,
        "run": None,
        "startedAt": datetime.fromtimestamp(started_at, UTC).isoformat(timespec="seconds"),
        "dryRun": options.dry_run,
        "private": options.has_login,
        "interrupted": False,
        "reasons": {},
        "changes": dict.fromkeys((*CHANGES, "unchanged", "stale"), 0),
        "changedUrls": {change: [] for change in CHANGES},
        "removalsHeldBack": 0,
        "waiting": [],
        "hints": [],
        "carriedOver": options.model_dump(mode="json", include=set(options.carried_over)),
        "search": None,
        "release": None,
        "findings": [],
        "sitemaps": [],
    }


def failure_report(options: Options, error: SitecrawlError, started_at: float) -> Report:
    return bare_report(options, str(error), started_at) | {"exitCode": int(error.exit_code)}


def build_report(
    site: SiteStore, run: RunRecord, plan: Plan, options: Options, ending: Ending, started_at: float
) -> Report:
    files = site.sitemaps_of(run.number)
    reasons = _reasons(site, plan) if plan.has_frontier else {}
    totals = _totals(reasons)
    failure = ending.failure
    if not (failure or plan.found or ending.interrupted):
        failure = why_none_was_read(plan.start, files)
    unread = (file for file in files if file.has_failed)
    failed, gone = [], []  # those that make the run partial, and those that have no page to give
    if plan.has_frontier:
        failed = _failed_urls(site, outcomes.FAILED, is_final=False)
        gone = _failed_urls(site, outcomes.GONE) + _failed_urls(site, outcomes.FAILED, is_final=True)
    in_doubt = list(_in_doubt(site, run)) if run.settled else []
    faults = [
        *filter(None, [failure]),
        *_run_faults(ending),
        *(f"{file.url}: {file.reason} ({file.detail})" for file in unread),
        *(failed or in_doubt),
    ]
    findings = audit_run(site, run, plan, options) if ending.findings is None else ending.findings
    if failure:
        code = ending.failure_code
    elif faults:
        code = Exit.PARTIAL
    else:
        code = Exit.FINDINGS if failing(findings, [*options.fail_on, *options.hold_on]) else Exit.OK

    ingested, tried = totals["totalIngested"], totals["totalIngested"] + totals["totalFailed"]
    capped = f"; max_pages left {reasons[Reason.CAP]} more unchecked" if Reason.CAP in reasons else ""
    changes = count_changes(site, run) if run.settled else {}
    return bare_report(options, "", started_at) | {
        "success": code == Exit.OK,
        "sitemapUrl": plan.start or options.url,
        **totals,
        "message": f"Ingested {ingested} of {tried} {'' if plan.follows_links else 'sitemap '}URLs{capped}.",
        "errors": list(islice(chain(faults, gone), MAX_ERRORS)) or None,
        "complete": plan.exhaustive and not (ending.interrupted or failed or MAY_HIDE_PAGES & reasons.keys()),
        "exitCode": int(code),
        "run": run.number,
        "private": site.is_private,
        "interrupted": ending.interrupted and not failure,
        "reasons": reasons,
        **changes,
        "removalsHeldBack": ending.held_back,
        "waiting": [*in_doubt, *_waiting(site, plan)] if run.settled else [],
        "hints": list(hints(site, run, plan, options, reasons, findings)) if run.settled else [],
        "search": asdict(ending.synced) if ending.synced else None,
        "release": _describe_release(ending.published, options.env) if ending.published else None,
        "findings": [asdict(finding) for finding in findings],
        "sitemaps": describe_sitemaps(files),
    }


def _reasons(site: SiteStore, plan: Plan) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for found in DISCOVERED if plan.follows_links else DISCOVERED[:1]:  # each costs a scan
        counts.update(site.listings.tally("reason", position=UNCAPPED, **found))
        counts[Reason.CAP] += site.listings.count(position=0, **found)
    counts[Reason.INTERRUPTED] = counts.pop(Reason.NONE, 0)
    return {reason.value: counts[reason] for reason in outcomes.REASONS if counts[reason]}


def _totals(reasons: dict[str, int]) -> dict[str, int]:
    by_outcome: Counter[Outcome | None] = Counter()
    for reason, count in reasons.items():
        by_outcome[Reason(reason).outcome] += count
    return {
        "totalDiscovered": by_outcome.total(),
        "totalFiltered": by_outcome[Outcome.FILTERED],
        "totalIngested": by_outcome[Outcome.INGESTED],
        "totalFailed": by_outcome[Outcome.FAILED],
    }


def _failed_urls(site: SiteStore, reasons: list[Reason], **where: bool) -> list[str]:
    listings = site.uncapped_listings(["sitemap", "linked_from", "reason", "detail"], reason=reasons, **where)
    ours = (each for each in listings if each.found_in or _is_kept(site, each))
    return sorted(
        f"{each.url}: {each.reason} ({each.detail or each.reason.meaning})"
        for each in islice(ours, MAX_ERRORS)
    )


def _is_kept(site: SiteStore, unlisted: Listing) -> bool:
    """Whether an unlisted URL is a stored page. Any other, such as a canonical target, fails no run."""
    return site.pages.count(url=unlisted.url, state=Not(State.OUT)) > 0


def _run_faults(ending: Ending) -> list[str]:
    faults = list(ending.errors)
    if ending.interrupted and not ending.failure:
        faults.append("the run was stopped early: the same command resumes it")
    if ending.held_back:
        faults.append(
            f"held back the removal or overwriting of {ending.held_back:,} pages, too many at once: "
            "rerun with allow_mass_removal if the site has really changed so"
        )
    if ending.synced:
        faults += [f"search index: {fault}" for fault in ending.synced.faults()]
    return faults


def count_changes(site: SiteStore, run: RunRecord) -> dict[str, Any]:
    recent = Range(above=run.since)
    counts = Counter(site.pages.tally("change", changed_in=recent))
    stale = site.pages.count(state=State.LIVE, stale=True, changed_in=Range(up_to=run.since))
    unchanged = site.pages.count(state=State.LIVE) - counts["new"] - counts["changed"] - stale
    examples = {change: site.pages.scan(["url"], change=change, changed_in=recent) for change in CHANGES}
    return {
        "changes": {change: counts[change] for change in CHANGES} | {"unchanged": unchanged, "stale": stale},
        "changedUrls": {
            change: [page.url for page in islice(pages, min(counts[change], MAX_CHANGE_EXAMPLES))]
            for change, pages in examples.items()
        },
    }


def _describe_release(published: Published, env: str) -> dict[str, Any]:
    facts = {"id": published.release, "env": env, "changed": published.changed, "urls": published.urls}
    flags = {"held": published.held, "refused": bool(published.refusal)}
    return facts | {name: True for name, is_set in flags.items() if is_set}


def never_fetched(site: SiteStore, run: RunRecord, plan: Plan) -> int:
    """Count the pages and sitemaps that a release lacks because no run has had an answer from them."""
    count = sum(
        file.has_failed and not (file.had_entries and run.since) for file in site.sitemaps_of(run.number)
    )
    failed = [reason for reason in outcomes.FAILED if reason is not Reason.URL_TOO_LONG]
    lacking = site.uncapped_listings(["sitemap", "linked_from"], reason=failed, is_final=False)
    # A listed URL beyond the cap is released unchecked, but a linked one is not.
    capped = site.listings.scan(["url"], reason=Reason.CAP, **DISCOVERED[1]) if plan.follows_links else ()
    for batch in batched(chain((each for each in lacking if each.found_in), capped)):
        pages = site.pages.get_many((listing.url for listing in batch), ["answer"])
        count += len(batch) - sum(bool(page.answer) for page in pages.values())
    return count


# What waits for a later run, and what would have helped


def _in_doubt(site: SiteStore, run: RunRecord) -> Iterator[str]:
    """The pages that stay as they were until their passing fault has lasted."""
    where = {"state": IN_THE_SITEMAP, "run": run.number, "soft_404s": Range(0, evidence.RUNS - 1)}
    if not (site.pages.count(stale=True) or site.pages.count(state=State.FILE)):
        return  # which spares a scan for each reason
    for reason in evidence.PASSING:
        if pages := _describe_pages(site, doubt=reason, **where):
            yield f"{pages} kept as before: {reason} counts only after {evidence.RUNS} runs in a row"


def _waiting(site: SiteStore, plan: Plan) -> Iterator[str]:
    """Each way in which the store may differ from a fresh crawl, though nothing failed."""
    if pages := _describe_pages(site, state=State.LIVE, why=Reason.REMOVAL_WAITS):
        yield f"the removal of {pages} waits: no longer listed or linked, which this run cannot prove"
    if pages := _describe_pages(site, state=State.LIVE, why=outcomes.UNREAD_FILES):
        yield f"the last good text of {pages} is kept: the latest answer is neither a page nor a removal"
    if plan.carried_over:
        yield (
            f"checked before this run was interrupted, and not again: {counted(plan.carried_over, 'page')}; "
            "the next run sees what has changed since"
        )


def _describe_pages(site: SiteStore, **where: Any) -> str:
    """As "2 pages (URL, URL)", or empty if there is none."""
    if not (count := site.pages.count(**where)):
        return ""
    pages = site.pages.scan(["url"], batch_size=MAX_WAITING_EXAMPLES, **where)
    examples = [page.url for page in islice(pages, MAX_WAITING_EXAMPLES)]
    return f"{counted(count, 'page')} ({', '.join(examples)}{', …' if count > len(examples) else ''})"
