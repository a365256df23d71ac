"""The submitter's side of a run: queue it, watch it, cancel it, export it."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict
from typing import Any

from sitecrawl import release
from sitecrawl.audit.catalogue import with_needed_checks
from sitecrawl.cluster.broker import TASK, BrokerError, connect
from sitecrawl.cluster.ticket import LEAD, Ticket, abandon
from sitecrawl.cluster.turns import Step
from sitecrawl.config import Options
from sitecrawl.config.options import LASTS, OPTIONS, SECRETS, Lasts
from sitecrawl.crawl.session import Session, check_options
from sitecrawl.display import progress_bar
from sitecrawl.errors import REFUSED_OR_FAILED, MissingExtraError, StoreError, UsageError
from sitecrawl.memory import Memory
from sitecrawl.report.files import stored_report, write_report
from sitecrawl.report.totals import bare_report
from sitecrawl.store import SiteLock, SiteStore, open_store
from sitecrawl.store.lock import HAND_OVER_SECONDS

POLL_SECONDS = 0.1
POLLS_PER_SECOND = 200  # at most, so that hundreds of runs do not keep Redis busy
LOG_SECONDS = 10
OUTAGE_SECONDS = 120  # a run outlives a restart of the broker, so its submitter should too
CANCEL_SECONDS = 20  # outlasts the lock of a worker that was killed


class Submission:
    """A run on the cluster. Its methods block briefly, and raise a SitecrawlError while Redis is away."""

    def __init__(self, options: Options, ticket: Ticket, started_at: float) -> None:
        self.options = options
        self.counts = (0, 0)  # its progress when it was last polled
        self._ticket = ticket
        self._started_at = started_at
        self._report: dict[str, Any] | None = None
        self._answered_at = time.monotonic()

    def poll(self) -> dict[str, Any] | None:
        """Like `report`, but it updates `counts`, and raises only when an outage of Redis has lasted."""
        try:
            self.report()
            self.counts, self._answered_at = self.progress(), time.monotonic()
        except BrokerError:
            if time.monotonic() - self._answered_at > OUTAGE_SECONDS:
                raise
        return self._report

    def progress(self) -> tuple[int, int]:
        """How many pages are checked, and how many are planned: 0 until the sitemaps are read."""
        with self._ticket.broker.reaching():
            checked, planned = (count or 0 for count in self._ticket.get("checked", "planned"))
        # A page that was under way in a worker that died is counted twice, until the next round.
        has_finished = self._report and self._report["release"]
        return (planned if has_finished else min(checked, planned)), planned

    def report(self) -> dict[str, Any] | None:
        """None until the run has ended in any way."""
        if self._report is None:
            with self._ticket.broker.reaching():
                run, outcome = self._ticket.get("run", "outcome")
            if not (run or outcome):
                outcome = "the broker has lost this run: submit it again to resume it"
            if isinstance(outcome, str):
                outcome = bare_report(self.options, outcome, self._started_at)
            if outcome and outcome["exitCode"] in REFUSED_OR_FAILED:
                self._free_site()
            self._report = outcome
        return self._report

    def cancel(self) -> None:
        """Stop the run, which the next one of the site resumes. Needs no worker."""
        ticket = self._ticket
        with ticket.broker.reaching():
            if not ticket.is_wanted():
                return
            ticket.set(cancelled=True)
            # The store rejects a batch's late writes, but the lead must be gone before the site is freed.
            ticket.lock(LEAD, CANCEL_SECONDS).acquire(blocking_timeout=CANCEL_SECONDS)
            try:
                ticket.end(abandon(self.options, ticket))
            except StoreError as error:
                ticket.end(str(error))

    def export(self) -> None:
        """Write the ended run's release and report to `out`, as a crawl on this machine would."""
        report, options = self.report(), self.options
        if report is None:
            raise UsageError(f"the run of {options.site_name} has not ended yet")
        if report["run"] is None:
            write_report(report, options.site_folder)
            return
        with open_store(options.store_location) as store:
            site = SiteStore(store, options.site_name)
            if report["release"]:
                release.export(site, options.site_folder, options.env)
            stored = stored_report(site) if report["private"] else None  # Redis had it without its examples
            write_report(stored or report, options.site_folder, site)

    def _free_site(self) -> None:
        """Release the site's lock, which a worker that failed may have left behind."""
        with suppress(StoreError), open_store(self.options.store_location) as store:
            SiteLock(SiteStore(store, self.options.site_name), self._ticket.token).release()


def check_crawl(options: Options) -> None:
    if not options.url:
        raise UsageError("url is required: a sitemap, robots.txt, home page or domain")
    if options.dry_run:
        raise UsageError("a dry run works on a local copy of the site: use sitecrawl crawl --dry-run")
    with suppress(MissingExtraError):  # keys and extras are the workers' to have
        check_options(options.model_copy(update={"azure_search_key": "elsewhere"}))


def enqueue(options: Options, trace: dict[str, str]) -> Submission:
    check_crawl(options)
    broker = connect(options.broker or "")
    with broker.reaching():
        broker.redis.ping()  # before the store is touched
        unsent = [name for name in SECRETS if LASTS[name] is not Lasts.RUN]
        options = options.model_copy(update={name: OPTIONS[name].default for name in unsent})
        with open_store(options.store_location) as store:
            options = with_needed_checks(Memory(SiteStore(store, options.site_name)).complete(options))
        with closing(Session(options, has_secrets=False)) as session:
            session.record.finished_at = 0  # a resumed run still has the time at which it was interrupted
            session.save()
            ticket = Ticket(broker, session.lock.token)
            ticket.create(
                options,
                run=session.record.number,
                started_at=session.started_at,
                is_resumed=session.is_resumed,
                trace=trace,
            )
            broker.celery.send_task(TASK, [asdict(Step(ticket.token))], ignore_result=True)
            session.lock.hand_over(HAND_OVER_SECONDS)
    return Submission(options, ticket, session.started_at)


def as_they_end(submissions: Sequence[Submission]) -> Iterator[Submission]:
    """Wait for the runs, with a bar on a terminal and a line now and then in a log."""
    running, logged_at = list(submissions), time.monotonic()
    with progress_bar(disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=None)
        while running:
            time.sleep(POLL_SECONDS + len(running) / POLLS_PER_SECOND)
            ended = [each for each in running if each.poll()]
            running = [each for each in running if each not in ended]
            yield from ended
            checked, planned = map(sum, zip(*(each.counts for each in submissions), strict=True))
            stage = "Fetching pages" if planned else "Waiting for a worker to read the sitemaps"
            if len(submissions) > 1:
                stage += f" ({len(submissions) - len(running)} of {len(submissions)} sites done)"
            bar.update(task, description=stage, total=planned or None, completed=checked, refresh=True)
            if bar.disable and running and time.monotonic() - logged_at > LOG_SECONDS:
                logged_at = time.monotonic()
                print(f"{stage}: {checked:,} of {planned:,} checked" if planned else stage, file=sys.stderr)
