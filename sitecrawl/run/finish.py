"""The end of a run: merges and removals, release, search, report.

Each step reads only the store, and is safe to repeat. The run stays open until the last has ended.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from sitecrawl import release, search
from sitecrawl.audit.checks import audit_run
from sitecrawl.audit.findings import failing
from sitecrawl.errors import Exit, SitecrawlError
from sitecrawl.report.files import for_the_record, write_report
from sitecrawl.report.totals import Ending, Report, bare_report, build_report, never_fetched
from sitecrawl.run.session import Session
from sitecrawl.run.settlement import Settlement


def settle(session: Session, ending: Ending) -> None:
    session.lock.renew()
    ending.held_back = Settlement(session).apply()
    session.record.settled = True


def publish(session: Session, ending: Ending, *, export: bool) -> None:
    """Make the release, and activate it unless the audit finds what `hold_on` names."""
    site, options = session.site, session.options
    if options.dry_run:
        return
    if not (prepared := release.prepare(site, options, unfetched=never_fetched(site, options))):
        return
    session.record.plan = asdict(session.plan)
    ending.findings = audit_run(site, session.record, session.plan, options, prepared.warnings)
    hold = bool(failing(ending.findings, options.hold_on))
    ending.published = release.activate(site, options, prepared, hold=hold, export=export)


def conclude(session: Session, ending: Ending, is_stopping: Callable[[], bool], *, export: bool) -> Report:
    """Close a run whose frontier is drained. `export` also writes the output folder."""
    if session.plan.found and not session.options.dry_run:
        ending.synced = search.sync_after_run(session.site, session.options, is_stopping=is_stopping)
    # An outage at the start of a resumed run is no reason to give up what it has fetched.
    session.record.open = session.is_resumed and not session.plan.found
    ending.errors = session.plan.errors
    return _report(session, ending, export)


def suspend(session: Session, error: Exception | None = None, *, export: bool = True) -> Report:
    """Report on a run that was stopped or hit an error. It stays open, to be resumed."""
    session.record.open, session.record.settled = True, False
    failure = describe(error) if error else ""
    try:
        return _report(session, Ending(session.plan.errors, failure, interrupted=True), export)
    except (SitecrawlError, OSError) as further:
        report = bare_report(session.options, failure or describe(further), session.started_at)
        if export and getattr(further, "exit_code", None) != Exit.BUSY:
            with suppress(OSError):
                write_report(report, session.options.site_folder)
        return report


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, SitecrawlError | OSError) else f"internal error: {error!r}"


def _report(session: Session, ending: Ending, export: bool) -> Report:
    site, record = session.site, session.record
    session.lock.renew()
    record.plan = asdict(session.plan)
    report = build_report(site, record, session.plan, session.options, ending, session.started_at)
    if export:
        write_report(report, session.options.site_folder, site)
    record.report = for_the_record(report)
    record.finished_at = time.time()
    session.save()
    return report
