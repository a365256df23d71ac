"""`refresh=lastmod`: skips the pages whose sitemap date has not moved, if a sample bears the dates out."""

import heapq
import math
import zlib
from collections.abc import Callable

from sitecrawl import outcomes
from sitecrawl.run.recorder import CONFIRMED, needs_its_run
from sitecrawl.run.session import Session
from sitecrawl.run.tasks import Task
from sitecrawl.store import Listing, Page
from sitecrawl.store.answers import latest_answers

SPOT_CHECK_SHARE, SPOT_CHECK_LEAST, SPOT_CHECK_MOST = 0.02, 3, 200
SKIPPABLE = {*outcomes.INGESTED, "noindex", "not_text", *outcomes.UNREAD_DOCUMENTS}
SKIP_COLUMNS = ["reason", "target", "canonicals", "lastmod", "recipe"]
SKIPPED = "not requested, as its lastmod has not moved"


class DateSkipping:
    def __init__(self, session: Session, recipe: str, needs_body: Callable[[str], bool]) -> None:
        self._site, self._number, self._plan = session.site, session.record.number, session.plan
        self._recipe = recipe
        self._needs_body = needs_body
        self._skipped = 0
        self._candidates: list[tuple[int, str]] = []  # for the sample: the best so far, by a hash

    def skip(self, listings: list[Listing]) -> list[Listing]:
        """Give those that can be skipped their outcomes, before they are stored."""
        due = [
            each
            for each in listings
            if each.lastmod and not each.reason and each.position <= self._plan.cutoff
        ]
        pages = self._site.pages.get_many((each.url for each in due), SKIP_COLUMNS)
        for url in self._site.drafts.get_many(pages, ["url"]):  # of a resumed run
            del pages[url]
        skipped = [
            (each, page) for each in due if (page := pages.get(each.url)) and self._is_unmoved(each, page)
        ]
        for listing, page in skipped:
            listing.reason, listing.detail = "unchanged" if page.reason in CONFIRMED else page.reason, SKIPPED
        self._site.pages.patch(
            {page.url: {"run": self._number} for _, page in skipped if needs_its_run(page, self._plan)}
        )
        self._skipped += len(skipped)
        factor = (2 * self._number + 1) ** 7 % 2**32  # an odd multiplier shuffles anew in each run
        drawn = [(zlib.crc32(page.url.encode()) * factor % 2**32, page.url) for _, page in skipped]
        self._candidates = heapq.nsmallest(SPOT_CHECK_MOST, self._candidates + drawn)
        return listings

    def sample(self) -> list[Task]:
        size = max(math.ceil(self._skipped * SPOT_CHECK_SHARE), SPOT_CHECK_LEAST)
        chosen = [url for _, url in self._candidates[:size]]
        pages = latest_answers(self._site, chosen)
        return [Task(listing, pages[url]) for url, listing in self._site.listings.get_many(chosen).items()]

    def dates_hold(self, sample: list[Task]) -> bool:
        before = {task.url: task.known for task in sample if task.known}
        after = latest_answers(self._site, before)
        is_tested = not sample or any(page.reason in SKIPPABLE for page in after.values())
        return is_tested and all(
            (page.answer, page.digest) == (after[url].answer, after[url].digest)
            for url, page in before.items()
        )

    def undo(self) -> None:
        self._site.listings.update({"reason": "", "detail": ""}, detail=SKIPPED)

    def _is_unmoved(self, listing: Listing, page: Page) -> bool:
        is_current = page.lastmod == listing.lastmod and page.recipe == self._recipe and not page.target
        return is_current and page.reason in SKIPPABLE and not self._needs_body(page.url)
