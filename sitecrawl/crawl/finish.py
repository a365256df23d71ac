"""The end of a run. Each step reads only the store and is safe to repeat, so a kill loses nothing."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from sitecrawl import release, search
from sitecrawl.audit.checks import audit_run
from sitecrawl.audit.findings import failing
from sitecrawl.config import Options
from sitecrawl.crawl.session import Session
from sitecrawl.errors import SiteBusyError, SitecrawlError, describe_error
from sitecrawl.report.files import for_the_record, write_report
from sitecrawl.report.totals import Ending, Report, bare_report, build_report, never_fetched
from sitecrawl.settle.settlement import Settlement


def complete(session: Session, is_stopping: Callable[[], bool], *, releases: bool, exports: bool) -> Report:
    """Close a run whose frontier is drained. `exports` says whether to write the output folder."""
    site, record, plan, options = session.site, session.record, session.plan, session.options
    ending = Ending(plan.errors)
    if plan.found:
        session.lock.renew()
        ending.held_back = Settlement(site, record, plan, options).apply()
        record.settled = True
    if plan.found and not options.dry_run:
        if releases:
            _release(session, ending, exports)
        ending.synced = search.sync_after_run(site, options, is_stopping=is_stopping)
    # An outage at the start of a resumed run is no reason to give up what it has fetched.
    record.open = session.is_resumed and not plan.found
    return _report(session, ending, exports)


def suspend(session: Session, error: Exception | None, *, exports: bool) -> Report:
    """Report on a run that was stopped or hit an error. It stays open, to be resumed."""
    session.record.open, session.record.settled = True, False
    failure = describe_error(error) if error else ""
    try:
        return _report(session, Ending(session.plan.errors, failure, interrupted=True), exports)
    except (SitecrawlError, OSError) as further:
        exports &= not isinstance(further, SiteBusyError)  # the folder is the other run's now
        return report_failure(
            session.options, failure or describe_error(further), session.started_at, exports=exports
        )


def report_failure(options: Options, failure: str, started_at: float, *, exports: bool) -> Report:
    """Report on a run that cannot use its store."""
    report = bare_report(options, failure, started_at)
    if exports:
        with suppress(OSError):
            write_report(report, options.site_folder)
    return report


def _release(session: Session, ending: Ending, exports: bool) -> None:
    """Make the release, and activate it unless the audit finds what `hold_on` names."""
    site, options = session.site, session.options
    if prepared := release.prepare(site, options, unfetched=never_fetched(site, options)):
        session.record.plan = asdict(session.plan)
        ending.findings = audit_run(site, session.record, session.plan, options, prepared.warnings)
        hold = bool(failing(ending.findings, options.hold_on))
        ending.published = release.activate(site, options, prepared, hold=hold, export=exports)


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
