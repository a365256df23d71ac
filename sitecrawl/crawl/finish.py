"""The end of a run. Each step reads only the store and is safe to repeat, so a kill loses nothing."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace

from sitecrawl import release, search
from sitecrawl.audit.checks import audit_run
from sitecrawl.audit.findings import failing
from sitecrawl.config import Options
from sitecrawl.crawl.session import Session
from sitecrawl.errors import Exit, SiteBusyError, SitecrawlError, UsageError, describe_error
from sitecrawl.outcomes import Reason
from sitecrawl.release.archive import Archive
from sitecrawl.report.files import discard_report, for_the_record, write_report
from sitecrawl.report.totals import Ending, Report, bare_report, build_report, never_fetched
from sitecrawl.settle.settlement import Settlement

UNREPORTED = "unreported"  # a note, as "unreported ENV": the release that was active when a run began to end

WriteFeeds = Callable[[], list[str]]  # returns what went wrong


def complete(
    session: Session,
    is_stopping: Callable[[], bool],
    write_feeds: WriteFeeds,
    *,
    releases: bool,
    exports: bool,
) -> Report:
    """Close a run whose frontier is drained. `exports` says whether to write the output folder."""
    site, record, plan, options = session.site, session.record, session.plan, session.options
    ending = Ending(list(plan.errors))
    if plan.found:
        session.lock.renew()
        ending.held_back = Settlement(site, record, plan, options).apply()
        record.settled = True
        if releases and not options.dry_run:
            _release(session, ending, exports)
        if not options.dry_run:
            ending.synced = search.sync_after_run(site, options, is_stopping=is_stopping)
        ending.errors += write_feeds()
    # An outage at the start of a resumed run is no reason to give up what it has fetched.
    record.open = session.is_resumed and not plan.found
    report = _report(session, ending, exports)
    if ending.published:
        site.notes.delete(name=f"{UNREPORTED} {options.env}")
    return report


def suspend(
    session: Session, error: Exception | None, write_feeds: WriteFeeds = list, *, exports: bool
) -> Report:
    """Report on a run that was stopped or hit an error. It stays open, to be resumed."""
    # One that failed before its first page has nothing to resume, and the next run must not take its row.
    has_begun = session.is_resumed or session.plan.has_frontier
    session.record.open, session.record.settled = has_begun or not error, False
    ending = Ending(list(session.plan.errors), describe_error(error) if error else "", interrupted=True)
    if isinstance(error, UsageError):  # a cluster's worker lacks a secret
        ending.failure_code = Exit.USAGE
    try:
        ending.errors += [] if error else write_feeds()
        try:
            return _report(session, ending, exports)
        except OSError as further:
            ending.failure = ending.failure or describe_error(further)
            discard_report(session.options.site_folder)
            return _report(session, ending, exports=False)
    except SitecrawlError as further:
        exports &= not isinstance(further, SiteBusyError)  # the folder is the other run's now
        failure = ending.failure or describe_error(further)
        return report_failure(session.options, failure, session.started_at, exports=exports)


def report_failure(options: Options, failure: str, started_at: float, *, exports: bool) -> Report:
    """Report on a run that cannot use its store."""
    report = bare_report(options, failure, started_at)
    if exports:
        try:
            write_report(report, options.site_folder)
        except OSError:
            discard_report(options.site_folder)
    return report


def _release(session: Session, ending: Ending, exports: bool) -> None:
    """Make the release, and activate it unless the audit finds what `hold_on` names."""
    site, options = session.site, session.options
    unfetched = never_fetched(site, session.record, session.plan)
    if prepared := release.prepare(site, options, unfetched=unfetched):
        prepared = replace(prepared, held_back=ending.held_back)
        session.record.plan = asdict(session.plan)
        ending.findings = audit_run(site, session.record, session.plan, options, prepared.warnings)
        hold = bool(failing(ending.findings, options.hold_on))
        # A run that fails after it has activated a release leaves it to the next one to report the change.
        note = f"{UNREPORTED} {options.env}"
        before = site.note(note, Archive(site).history(options.env)[-1:])
        site.set_note(note, before)
        published = release.activate(site, options, prepared, hold=hold, export=exports)
        ending.published = replace(published, changed=published.release != "".join(before))
        # A crawl that is set to store nothing cannot be blamed for an empty release.
        if published.refusal and not site.listings.first(["url"], reason=Reason.NOT_STORED):
            ending.errors.append(published.refusal)


def _report(session: Session, ending: Ending, exports: bool) -> Report:
    site, record = session.site, session.record
    session.lock.renew()
    record.plan = asdict(session.plan)
    report = build_report(site, record, session.plan, session.options, ending, session.started_at)
    if exports:
        write_report(report, session.options.site_folder, site)
    record.report = for_the_record(report)
    record.finished_at = time.time()
    session.save()
    return report
