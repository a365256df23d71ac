"""One process's part in a run: the open store, the lock on the site, and the run's record."""

import asyncio
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from sitecrawl import search, urls
from sitecrawl.config import Options
from sitecrawl.errors import SitecrawlError
from sitecrawl.report.findings import check_codes
from sitecrawl.run.frontier import Frontier
from sitecrawl.run.intake import Intake
from sitecrawl.run.recorder import Visit, record
from sitecrawl.sources.discovery import Discovery, hides_pages
from sitecrawl.store import Range, RunRecord, SiteLock, SiteStore, batched, is_mongodb, open_store
from sitecrawl.store.plan import Plan
from sitecrawl.store.site import KEPT_RUNS

T = TypeVar("T")

RESUME_SECONDS = 7 * 86_400  # what an older run saw says little about today
# A run may be resumed at another pace.
PACE = {"max_concurrency", "throttle_milliseconds", "fetch_timeout_seconds", "fail_on"}


def check_options(options: Options) -> None:
    """Raise the usage errors that the options' own declarations cannot see."""
    check_codes(options.fail_on)
    search.check(options)


class Session:
    """Begins a run, resumes an interrupted one, or, given its lock's token, joins one under way."""

    def __init__(self, options: Options, token: str = "") -> None:
        self.options = options
        self.started_at = time.time()
        self.errors: list[str] = []  # of the run as a whole; they make it partial
        with ExitStack() as stack:
            self.site = self._open_site(stack)
            self.lock = SiteLock(self.site, token)
            if token:
                self.lock.join()
            else:
                stack.enter_context(self.lock)
            last = self.site.last_run()
            self.is_resumed = bool(last and last.open and (token or self._continues(last)))
            self.run = last if last and self.is_resumed else self._begin(last)
            self.plan = Plan(**self.run.plan) if token else Plan(allow_private=options.allow_private_hosts)
            self.frontier = Frontier(self.site, self.run, self.plan, options)
            self.intake = stack.enter_context(closing(Intake(self.site, self.run, options)))
            self._thread = stack.enter_context(ThreadPoolExecutor(1, "store"))
            self._resources = stack.pop_all()

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Do work on the store without blocking the reactor, one piece at a time."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    def record(self, visits: list[Visit]) -> None:
        self.lock.renew()
        record(self.site, self.run, self.plan, visits)

    def sitemaps_with_entries(self) -> set[str]:
        return {file.url for file in self.site.sitemaps.scan(["url"], had_entries=True)}

    def record_discovery(self, discovery: Discovery, robots_texts: dict[str, str]) -> None:
        for origin, text in robots_texts.items():
            self.site.set_robots_txt(origin, text)
        files = list(discovery.files.values())
        for number, file in enumerate(files):
            file.run, file.number = self.run.number, number
        for batch in batched(files):
            self.site.sitemaps.put(batch)
        self.plan.found = discovery.found
        if discovery.found:
            self._compare_roots(discovery)
            self.site.sitemaps.delete(run=Range(up_to=self.run.number - KEPT_RUNS))

    def save(self) -> None:
        self.lock.renew()
        self.run.plan = asdict(self.plan)
        self.site.runs.put([self.run])

    def close(self) -> None:
        self._resources.close()

    def _open_site(self, stack: ExitStack) -> SiteStore:
        options, location = self.options, self.options.store_location
        if not options.dry_run:
            return SiteStore(stack.enter_context(open_store(location)), options.site_name)
        # A dry run is a real run on a throwaway copy.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sitecrawl-"))
        copy = SiteStore(stack.enter_context(open_store(f"{folder}/copy.db")), options.site_name)
        if is_mongodb(location) or Path(location).exists():
            with open_store(location) as store:
                original = SiteStore(store, options.site_name)
                for name in ("pages", "drafts", "sitemaps", "runs", "notes"):
                    for batch in batched(getattr(original, name).scan(batch_size=50), 50):
                        getattr(copy, name).put(batch)
        return copy

    def _compare_roots(self, discovery: Discovery) -> None:
        """Decide what absence proves, from the top-level sitemaps that each start URL has led to."""
        plan, files, starts = self.plan, discovery.files, self.site.note("starts", {})
        before = starts.get(plan.start, {"origin": discovery.searched, "roots": [], "has_pages": False})
        read = {url for url, file in files.items() if file.kind or file.reason == "repeated"}
        vanished = [url for url in before["roots"] if read.isdisjoint(_moves_of(url))]
        is_same_origin = discovery.searched == before["origin"]
        # Only the site's own robots.txt can withdraw a sitemap. Otherwise we may have been led astray.
        is_certain = not discovery.searched or (discovery.is_named and is_same_origin)
        plan.exhaustive = not any(map(hides_pages, files.values()))
        has_pages = any(file.entries for file in files.values() if file.kind != "index")
        doubt = f"{vanished[0]}: no longer found" if vanished and not is_certain else ""
        if before["has_pages"] and not has_pages:  # as when an emptied sitemap has a new name
            doubt = f"{plan.start}: it led to pages and now leads to none"
        if plan.exhaustive and doubt and not self.options.allow_mass_removal:
            plan.exhaustive = False
            self.errors.append(f"{doubt}; allow_mass_removal accepts that")
        if plan.exhaustive or is_same_origin:
            roots = {url for url in read if not files[url].depth}.union(() if plan.exhaustive else vanished)
            has_pages |= before["has_pages"] and not plan.exhaustive
            starts[plan.start] = {
                "origin": discovery.searched,
                "roots": sorted(roots),
                "has_pages": has_pages,
            }
            self.site.set_note("starts", starts)
        # Start URLs that lead to the same sitemaps speak for each other.
        plan.speaks_for = [start for start, known in starts.items() if read.issuperset(known["roots"])]

    def _continues(self, run: RunRecord) -> bool:
        before, now = run.options, self.options.saved()
        same = all(before.get(name) == now.get(name) for name in {*before, *now} - PACE)
        return same and self.started_at - run.started_at < RESUME_SECONDS

    def _begin(self, last: RunRecord | None) -> RunRecord:
        runs = self.site.runs
        since = max((run.number for run in runs.scan(["number"], settled=True)), default=0)
        run = RunRecord(
            last.number + 1 if last else 1,
            since=since,
            started_at=self.started_at,
            options=self.options.saved(),
        )
        self.site.drafts.delete()
        runs.update({"open": False}, open=True)
        runs.put([run])
        expired = [old.number for old in runs.scan(["number"], number=Range(up_to=run.number - KEPT_RUNS))]
        runs.delete(number=[number for number in expired if number != since])
        return run


def _moves_of(url: str) -> list[str]:
    """Where a sitemap is after its site has moved to https or www, or back."""
    return [origin + url.removeprefix(urls.origin(url)) for origin in urls.twin_origins(url)]


def check_writable(folder: Path) -> None:
    """Fail before the crawl, not after it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise SitecrawlError(
            f"cannot write to {folder}: {nearest} is not a writable folder; choose another out"
        )
