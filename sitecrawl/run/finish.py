"""The finishing step: merges and removals, search, release, report. It is safe to repeat."""

import time
from contextlib import suppress
from dataclasses import asdict

from sitecrawl import release, search
from sitecrawl.errors import Exit, SitecrawlError
from sitecrawl.report.files import write_report
from sitecrawl.report.totals import Ending, Report, bare_report, build_report, never_fetched
from sitecrawl.run.session import Session
from sitecrawl.run.settlement import Settlement


def finish(session: Session, *, export: bool = True) -> Report:
    """Close a run whose frontier is drained. `export` also writes the output folder."""
    site, run, options = session.site, session.run, session.options
    ending = Ending(errors=session.errors)
    if session.plan.found:
        session.lock.renew()
        ending.held_back = Settlement(site, run, session.plan, options).apply()
        if not options.dry_run:
            ending.synced = search.sync_remote(site, options)
            ending.published = release.publish(site, options, unfetched=never_fetched(site), export=export)
        run.settled = True
    # An outage at the start of a resumed run is no reason to give up what it has fetched.
    run.open = session.is_resumed and not session.plan.found
    return _conclude(session, ending, export)


def suspend(session: Session, error: Exception | None = None, *, export: bool = True) -> Report:
    """Report on a run that was stopped or hit an error. It stays open, to be resumed."""
    session.run.open, session.run.settled = True, False
    failure = describe(error) if error else ""
    try:
        return _conclude(session, Ending(session.errors, failure, interrupted=True), export)
    except (SitecrawlError, OSError) as further:
        report = bare_report(session.options, failure or describe(further), session.started_at)
        if export and getattr(further, "exit_code", None) != Exit.BUSY:
            with suppress(OSError):
                write_report(report, session.options.site_folder)
        return report


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, SitecrawlError | OSError) else f"internal error: {error!r}"


def _conclude(session: Session, ending: Ending, export: bool) -> Report:
    site, run = session.site, session.run
    session.lock.renew()
    run.plan = asdict(session.plan)
    report = build_report(site, run, session.plan, session.options, ending, session.started_at)
    if export:
        write_report(report, session.options.site_folder, site)
    # The sitemaps have a table of their own: together they could outgrow a MongoDB document.
    run.report = {key: value for key, value in report.items() if key != "sitemaps"}
    run.finished_at = time.time()
    session.save()
    return report
