"""Two ways to give a URL its outcome without a request: its sitemap date, or an answer that the run has."""

import heapq
import math
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

from sitecrawl import outcomes, urls
from sitecrawl.crawl.frontier import Task
from sitecrawl.crawl.recipe import Recipe
from sitecrawl.crawl.recorder import needs_its_run
from sitecrawl.crawl.session import Session
from sitecrawl.outcomes import CONFIRMED, Reason
from sitecrawl.store import Handling, Listing, Not, Page, batched
from sitecrawl.store.records import CONTENT, PAGE_ANSWER

# Of the skipped pages, so many are fetched all the same: enough to show dates that never move.
SPOT_CHECK_SHARE, SPOT_CHECK_LEAST, SPOT_CHECK_MOST = 0.02, 3, 200
SKIPPABLE = {*outcomes.INGESTED, Reason.NOINDEX, *outcomes.UNREAD_FILES}
SKIP_COLUMNS = ["reason", "target", "canonicals", "lastmod", "recipe"]
SKIPPED = "not requested, as its lastmod has not moved"


class DateSkipping:
    """`refresh=lastmod`: skips pages whose sitemap date has not moved, if a sample shows the dates true."""

    def __init__(self, session: Session, recipe: Recipe) -> None:
        self._site, self._number, self._options = session.site, session.record.number, session.options
        self._recipe = recipe
        self._skipped = 0
        self._candidates: list[tuple[int, str]] = []  # for the sample: the best so far, by a hash

    def skip(self, listings: list[Listing]) -> list[Listing]:
        """Give those that can be skipped their outcomes, before they are stored."""
        due = [each for each in listings if each.lastmod and each.queue]
        pages = self._site.pages.get_many((each.url for each in due), SKIP_COLUMNS)
        for url in self._site.drafts.get_many(pages, ["url"]):  # of a resumed run
            del pages[url]
        skipped = [
            (each, page) for each in due if (page := pages.get(each.url)) and self._is_unmoved(each, page)
        ]
        for listing, page in skipped:
            listing.reason = Reason.UNCHANGED if page.reason in CONFIRMED else page.reason
            listing.queue, listing.handling, listing.detail = "", Handling.SKIP, SKIPPED
        self._site.pages.patch(
            {page.url: {"run": self._number} for _, page in skipped if needs_its_run(page, self._options)}
        )
        self._skipped += len(skipped)
        factor = (2 * self._number + 1) ** 7 % 2**32  # an odd multiplier shuffles anew in each run
        drawn = [(zlib.crc32(page.url.encode()) * factor % 2**32, page.url) for _, page in skipped]
        self._candidates = heapq.nsmallest(SPOT_CHECK_MOST, self._candidates + drawn)
        return listings

    def sample(self) -> list[Task]:
        size = max(math.ceil(self._skipped * SPOT_CHECK_SHARE), SPOT_CHECK_LEAST)
        chosen = [url for _, url in self._candidates[:size]]
        pages = self._site.latest_answers(chosen)
        return [Task(listing, pages[url]) for url, listing in self._site.listings.get_many(chosen).items()]

    def dates_hold(self, sample: list[Task]) -> bool:
        """Whether the sample, now fetched, is unchanged. One that wholly failed proves nothing."""
        before = {task.url: task.known for task in sample if task.known}
        after = self._site.latest_answers(before)
        is_tested = not sample or any(page.reason in SKIPPABLE for page in after.values())
        return is_tested and all(
            (page.answer, page.digest) == (after[url].answer, after[url].digest)
            for url, page in before.items()
        )

    def undo(self) -> None:
        """Put the skipped pages back in their queues."""
        waiting = {"handling": Handling.FETCH, "reason": Reason.NONE, "detail": ""}
        for batch in batched(self._site.uncapped_listings(["url"], handling=Handling.SKIP)):
            self._site.listings.patch({each.url: waiting | {"queue": urls.host(each.url)} for each in batch})

    def _is_unmoved(self, listing: Listing, page: Page) -> bool:
        is_skippable = page.lastmod == listing.lastmod and page.reason in SKIPPABLE and not page.target
        return is_skippable and self._recipe.can_reuse(page, page.url)


class CarryOver:
    """Reuses a run's own answers: those from before an interruption, and those that a redirect led to."""

    def __init__(self, session: Session, recipe: Recipe) -> None:
        self._site, self._record, self._plan = session.site, session.record, session.plan
        self._is_resumed = session.is_resumed
        self._recipe = recipe

    def remember_confirmations(self) -> None:
        """A 304 may be on record only in its listing, and a resumed run is about to replace those."""
        site, number = self._site, self._record.number
        if self._record.plan.get("has_frontier"):
            checked = {"run": number, "reason": Reason.UNCHANGED}
            for batch in batched(
                site.uncapped_listings(["url"], reason=Reason.UNCHANGED, handling=Handling.FETCH)
            ):
                site.pages.update(checked, url=[each.url for each in batch], run=Not(number))

    def apply(self, listings: Iterable[Listing]) -> int:
        """Give the waiting ones among these their outcomes, where this run has one. Return how many."""
        count = 0
        for batch in batched(each for each in listings if each.queue and not each.is_link_check):
            pages = self._site.latest_answers(each.url for each in batch)
            marks = {
                each.url: {"reason": page.reason, "queue": ""}
                for each in batch
                if (page := pages.get(each.url)) and page.lastmod == each.lastmod and self._stands(page)
            }
            self._site.listings.patch(marks)
            count += len(marks)
        if self._is_resumed:
            self._plan.carried_over += count
        return count

    def _stands(self, page: Page) -> bool:
        is_content = page.answer in CONTENT and page.reason in (*CONFIRMED, Reason.NOT_TEXT)
        if not (is_content and page.run == self._record.number and self._recipe.can_reuse(page, page.url)):
            return False
        return not self._is_resumed or page.url not in self._doubtful

    @cached_property
    def _doubtful(self) -> set[str]:
        """The answers that could cost the site a page, by making it an alias or replacing it with a notice.

        The site may have been mended since, so they are asked for again, as is every 404 and redirect.
        """
        site, doubtful = self._site, set()
        answers = chain(site.pages.scan(["wording"], run=self._record.number), site.drafts.scan(["wording"]))
        openings = Counter(hash(page.wording) for page in answers)
        fingerprints = {hash(page.fingerprint) for page in site.pages.scan(["fingerprint"])}
        for batch in batched(site.drafts.scan(PAGE_ANSWER)):
            stored = site.pages.get_many((draft.url for draft in batch), ["answer", "canonicals", "wording"])
            for draft in batch:
                old = stored[draft.url]
                is_notice = openings[hash(draft.wording)] > 1 and draft.wording != old.wording
                is_copy = hash(draft.fingerprint) in fingerprints
                if is_notice or is_copy or (draft.answer, draft.canonicals) != (old.answer, old.canonicals):
                    doubtful.add(draft.url)
        return doubtful
