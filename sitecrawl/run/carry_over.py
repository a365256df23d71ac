"""Reuses a run's own answers: those from before an interruption, and those that a redirect led to."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain

from sitecrawl.run.date_skipping import SKIPPED
from sitecrawl.run.recorder import CONFIRMED
from sitecrawl.run.session import Session
from sitecrawl.store import Answer, Listing, Not, Page, batched
from sitecrawl.store.answers import latest_answers
from sitecrawl.store.records import PAGE_ANSWER


class CarryOver:
    def __init__(self, session: Session, needs_body: Callable[[str], bool]) -> None:
        self._site, self._record, self._plan = session.site, session.record, session.plan
        self._is_resumed = session.is_resumed
        self._needs_body = needs_body

    def keep_marks(self) -> None:
        """Before a resumed run's listings are replaced, move to the pages what only the listings say."""
        number = self._record.number
        if self._record.plan.get("cutoff"):  # or else they are an earlier run's
            for batch in batched(self._site.listings.scan(["url"], reason="unchanged", detail=Not(SKIPPED))):
                checked = {"run": number, "reason": "unchanged"}
                self._site.pages.update(checked, url=[each.url for each in batch], run=Not(number))

    def apply(self, listings: Iterable[Listing]) -> int:
        """Give the waiting ones among these their outcomes, where this run has one. Return how many."""
        count = 0
        for batch in batched(
            each for each in listings if not each.reason and each.position <= self._plan.cutoff
        ):
            pages = latest_answers(self._site, (each.url for each in batch))
            marks = {
                each.url: {"reason": page.reason}
                for each in batch
                if (page := pages.get(each.url)) and page.lastmod == each.lastmod and self._stands(page)
            }
            self._site.listings.patch(marks)
            count += len(marks)
        if self._is_resumed:
            self._plan.carried_over += count
        return count

    def _stands(self, page: Page) -> bool:
        is_content = page.answer in (Answer.PAGE, Answer.FILE) and page.reason in (*CONFIRMED, "not_text")
        if page.run != self._record.number or not is_content or self._needs_body(page.url):
            return False
        return not self._is_resumed or page.url not in self._doubtful

    @cached_property
    def _doubtful(self) -> set[str]:
        """The answers that could cost the site a page, by making it an alias or replacing it with a notice.

        The site may have been mended since, so they are asked for again, as is every 404 and redirect.
        """
        site, doubtful = self._site, set()
        answers = chain(site.pages.scan(["wording"], run=self._record.number), site.drafts.scan(["wording"]))
        wordings = Counter(hash(page.wording) for page in answers)
        fingerprints = {hash(page.fingerprint) for page in site.pages.scan(["fingerprint"])}
        for batch in batched(site.drafts.scan(PAGE_ANSWER)):
            stored = site.pages.get_many((draft.url for draft in batch), ["answer", "canonicals", "wording"])
            for draft in batch:
                old = stored[draft.url]
                is_notice = wordings[hash(draft.wording)] > 1 and draft.wording != old.wording
                if (
                    is_notice
                    or hash(draft.fingerprint) in fingerprints
                    or (draft.answer, draft.canonicals) != (old.answer, old.canonicals)
                ):
                    doubtful.add(draft.url)
        return doubtful
