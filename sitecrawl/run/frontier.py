"""The URLs of a run, kept in the store in the order in which they are crawled."""

import heapq
import itertools
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sitecrawl import outcomes, urls
from sitecrawl.config import Options
from sitecrawl.run.recipe import recipe_of
from sitecrawl.store import Answer, Listing, Not, Page, Range, RunRecord, SiteStore, batched
from sitecrawl.store.plan import FIRST, NEVER, Plan
from sitecrawl.store.records import PAGE_ANSWER

SPOT_CHECK_SHARE, SPOT_CHECK_LEAST, SPOT_CHECK_MOST = 0.02, 3, 200
CONFIRMED = ("stored", "unchanged")
SKIPPABLE = {*outcomes.INGESTED, "noindex", "not_text"}


class Task(NamedTuple):
    """A URL to fetch, and what the store knows of it."""

    listing: Listing
    known: Page | None = None  # the URL's own record or, if it redirects, its target's
    is_diverted: bool = False  # it answered with a temporary redirect


def latest_answers(site: SiteStore, keys: Sequence[str]) -> dict[str, Page]:
    return site.pages.get_many(keys, PAGE_ANSWER) | site.drafts.get_many(keys, PAGE_ANSWER)


class Frontier:
    def __init__(self, site: SiteStore, run: RunRecord, plan: Plan, options: Options) -> None:
        self._site = site
        self._run = run
        self._plan = plan
        self._options = options
        self._recipe = recipe_of(options)

    def add_targets(self, refusal: Callable[[str], str]) -> int:
        """Add the unlisted URLs that this run's pages name as canonical or refresh to; return how many."""
        added = 0
        for table in (self._site.pages, self._site.drafts):
            for batch in batched(table.scan(["target", "canonicals"], run=self._run.number)):
                named = {url for page in batch for url in targets_of(page) if not refusal(url)}
                known = latest_answers(self._site, list(named))
                due = [url for url in named if url not in known or not self._is_done(known[url])]
                added += self._site.listings.add([Listing(url, f"{FIRST} {url}") for url in due])
        return added

    def keep_marks(self) -> None:
        """Before a resumed run's listings are replaced, move to the pages what only the listings say."""
        if self._run.plan.get("cutoff"):  # or else they are an earlier run's
            for batch in batched(self._site.listings.scan(["url"], reason="unchanged")):
                checked = {"run": self._run.number, "reason": "unchanged"}
                self._site.pages.update(checked, url=[each.url for each in batch], run=Not(self._run.number))

    def carry_over(self, needs_body: Callable[[str], bool], within: Range | None = None) -> None:
        """Give their outcomes back to the URLs that this run checked before it was interrupted."""
        self._conclude(
            (task.listing.url, page.reason)
            for task, page in self._tasks(within)
            if page and self._is_done(page) and not needs_body(task.listing.url)
            if page.lastmod == task.listing.lastmod or page.answer == Answer.GONE
        )

    def spot_check(self, needs_body: Callable[[str], bool]) -> list[Task]:
        """Pick a sample, different in each run, of the pages that their dates would let us skip."""
        size = math.ceil(self.waiting() * SPOT_CHECK_SHARE)
        return heapq.nsmallest(
            min(max(size, SPOT_CHECK_LEAST), SPOT_CHECK_MOST),
            (task for task, _ in self._undated(needs_body)),
            key=lambda task: zlib.crc32(task.listing.url.encode()) * (2 * self._run.number + 1) ** 7 % 2**32,
        )

    def dates_hold(self, sample: list[Task]) -> bool:
        before = {task.listing.url: task.known for task in sample if task.known}
        after = latest_answers(self._site, list(before))
        is_tested = not sample or any(page.reason in SKIPPABLE for page in after.values())
        return is_tested and all(
            (page.answer, page.digest) == (after[url].answer, after[url].digest)
            for url, page in before.items()
        )

    def skip_undated(self, needs_body: Callable[[str], bool]) -> None:
        for batch in batched(page for _, page in self._undated(needs_body)):
            seen = [page.url for page in batch if needs_its_run(page, self._plan)]
            self._site.pages.patch({url: {"run": self._run.number} for url in seen})
            self._conclude(
                (page.url, "unchanged" if page.answer == Answer.PAGE else page.reason) for page in batch
            )

    def far_ahead(self, host: str) -> list[str]:
        """Two waiting URLs of a host, from well beyond those that are being fetched."""
        waiting = self._site.listings.scan(
            ["url"], order="position", position=Range(up_to=self._plan.cutoff), reason=""
        )
        found = [each.url for each in itertools.islice(waiting, 100_000) if urls.host(each.url) == host]
        return list(dict.fromkeys(found[-1:] + found[len(found) // 2 :][:1]))

    def waiting(self) -> int:
        return self._site.listings.count(position=Range(up_to=self._plan.cutoff), reason="")

    def tasks(self, within: Range | None = None) -> Iterator[Task]:
        return (task for task, _ in self._tasks(within))

    def _tasks(self, within: Range | None = None) -> Iterator[tuple[Task, Page | None]]:
        within = within or Range(up_to=self._plan.cutoff)
        for batch in batched(self._site.listings.scan(order="position", position=within, reason="")):
            pages = latest_answers(self._site, [listing.url for listing in batch])
            targets = latest_answers(self._site, [page.target for page in pages.values() if page.target])
            for listing in batch:
                page = pages.get(listing.url)
                yield Task(listing, targets.get(page.target) if page and page.target else page), page

    def _undated(self, needs_body: Callable[[str], bool]) -> Iterator[tuple[Task, Page]]:
        """The waiting pages whose sitemap date has not moved since a good check."""
        for task, page in self._tasks():
            if not page or page.target or not page.lastmod or page.lastmod != task.listing.lastmod:
                continue
            if page.reason in SKIPPABLE and page.recipe == self._recipe and not needs_body(page.url):
                yield task, page

    def _conclude(self, reasons: Iterable[tuple[str, str]]) -> None:
        for batch in batched(reasons):
            self._site.listings.patch({url: {"reason": reason} for url, reason in batch})

    def _is_done(self, page: Page) -> bool:
        return page.run == self._run.number and bool(page.reason) and page.reason not in outcomes.FAILED


def needs_its_run(page: Page, plan: Plan) -> bool:
    """Whether `Page.run` must move for an unchanged page: a cap ranks by it, and add_targets looks for it."""
    return plan.cutoff != NEVER or bool(targets_of(page))


def targets_of(page: Page) -> list[str]:
    """The other URL that a page defers to, if any."""
    if page.target:
        return [page.target]
    return page.canonicals if len(page.canonicals) == 1 and page.canonicals != [page.url] else []
