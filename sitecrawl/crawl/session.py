"""One process's hold on a run in the store: the site's lock, and the run's record and plan."""

import os
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from sitecrawl import search
from sitecrawl.audit import catalogue
from sitecrawl.audit.findings import FindingRow
from sitecrawl.config import Options
from sitecrawl.errors import SiteBusyError, SitecrawlError
from sitecrawl.fetch.login import check_login
from sitecrawl.memory import Memory
from sitecrawl.release.archive import Release, ReleasedFile
from sitecrawl.report.files import REPORT_FILES
from sitecrawl.search import INDEX_FILES
from sitecrawl.store import Page, RunRecord, SiteLock, SitemapFile, SiteStore, Version, may_exist, open_store
from sitecrawl.store.plan import Plan
from sitecrawl.store.records import Draft, Note
from sitecrawl.system.files import keep_from_others

RESUME_SECONDS = 7 * 86_400  # what an older run saw says little about today
PACE = {"max_concurrency", "throttle_milliseconds", "fetch_timeout_seconds"}
RESUMABLE_WITH = {*PACE, "fail_on", "hold_on", "ignore_findings"}  # these may differ when a run is resumed
# By the last three, a run knows our own sitemap and which findings are new.
READ_BY_A_RUN = (Page, Draft, Version, SitemapFile, RunRecord, Note, Release, ReleasedFile, FindingRow)


def check_options(options: Options) -> None:
    """Raise the usage errors that the options' own declarations cannot see."""
    catalogue.check_options(options)
    search.check(options)
    check_login(options)
    if options.documents:
        from sitecrawl.convert.documents import check_installed

        check_installed()


class Session:
    """Begins a run, resumes an interrupted one, or, given its lock's token, joins one under way."""

    def __init__(self, options: Options, token: str = "", *, has_secrets: bool = True) -> None:
        """`options` are as `Memory` completed them. Only a cluster's workers hold its secrets."""
        self.options = options
        self.started_at = time.time()
        with ExitStack() as stack:
            self.site = self._open_site(stack)
            self.lock = SiteLock(self.site, token)
            if token:
                self.lock.join()
            else:
                stack.enter_context(self.lock)
            self.retired = self._remember(is_first=not token, has_secrets=has_secrets)
            if options.has_login:
                self.site.make_private()
                keep_from_others(options.site_folder / name for name in (*INDEX_FILES, *REPORT_FILES))
            last = self.site.last_run()
            self.is_resumed = bool(last and last.open and (token or self._continues(last)))
            self.record = last if last and self.is_resumed else self._begin()
            self.plan = Plan(**self.record.plan) if token else Plan()
            self._resources = stack.pop_all()

    def save(self) -> None:
        self.lock.renew()
        self.record.plan = asdict(self.plan)
        self.site.runs.put([self.record])

    def close(self) -> None:
        self._resources.close()

    def _remember(self, *, is_first: bool, has_secrets: bool) -> list[str]:
        """Return the start URLs that the site file no longer names."""
        memory, options = Memory(self.site), self.options
        if is_first and memory.complete(options) != options:  # they were read without the lock
            raise SiteBusyError(f"another run has just changed the options of {self.site.name}: try again")
        if has_secrets:
            memory.require(options)
        if is_first:
            memory.keep(options)
        elif has_secrets:
            memory.keep_needs(options)
        return memory.retired

    def _open_site(self, stack: ExitStack) -> SiteStore:
        options, location = self.options, self.options.store_location
        if not options.dry_run:
            return SiteStore(stack.enter_context(open_store(location)), options.site_name)
        # A dry run is a real run on a throwaway copy.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sitecrawl-"))
        copy = SiteStore(stack.enter_context(open_store(f"{folder}/copy.db")), options.site_name)
        if may_exist(location):
            with open_store(location) as store:
                for record in READ_BY_A_RUN:
                    for batch in store.table(record, options.site_name).batches():
                        copy.table(record).put(batch)
        return copy

    def _continues(self, run: RunRecord) -> bool:
        before, now = run.options, self.options.saved()
        same = all(before.get(name) == now.get(name) for name in {*before, *now} - RESUMABLE_WITH)
        return same and self.started_at - run.started_at < RESUME_SECONDS

    def _begin(self) -> RunRecord:
        return self.site.begin_run(self.started_at, self.options.saved())


def check_writable(folder: Path) -> None:
    """Fail before the crawl, not after it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise SitecrawlError(
            f"cannot write to {folder}: {nearest} is not a writable folder; choose another out"
        )
