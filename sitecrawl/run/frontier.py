"""The URLs of a run, kept in the store in the order in which they are crawled. It can grow meanwhile."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from sitecrawl import urls
from sitecrawl.run.tasks import Task
from sitecrawl.store import Listing, Range, SiteStore, batched
from sitecrawl.store.answers import latest_answers
from sitecrawl.store.plan import CAPPED, FIRST, NEVER, Plan, position_in_reach

Queue = Callable[[int], Iterator[Task]]  # one host's tasks, read from the store that many at a time


class Frontier:
    def __init__(self, site: SiteStore, plan: Plan, max_pages: int | None) -> None:
        self._site = site
        self._plan = plan
        self._max_pages = max_pages

    @property
    def in_reach(self) -> Range:
        return Range(up_to=self._plan.cutoff)

    def replace(self, batches: Iterable[list[Listing]]) -> None:
        """Begin with these, in place of the last run's."""
        self._site.link_checks.delete()
        with ThreadPoolExecutor(1) as thread:  # the store takes one batch while the next is being made
            written: Future[Any] = thread.submit(self._site.listings.delete)
            for batch in batches:
                written.result()
                written = thread.submit(self._site.listings.add, batch)
            written.result()

    def add(self, leads: Iterable[Listing]) -> Iterator[list[Listing]]:
        """Give each new URL its position, and yield those that were added, a batch at a time."""
        listings = self._site.listings
        room = self._max_pages - self.planned() if self._max_pages else float("inf")
        for batch in batched(leads):
            known = listings.get_many((lead.url for lead in batch), ["url"])
            added = []
            for url, lead in {lead.url: lead for lead in batch if lead.url not in known}.items():
                if lead.reason:
                    position = f"{NEVER} {lead.position}"
                elif room > 0 or lead.position.startswith(FIRST):
                    position = position_in_reach(urls.host(url), lead.position)
                    room -= 1
                else:
                    position = f"{CAPPED} {lead.position}"
                lead.position = position
                added.append(lead)
            if added:
                listings.add(added)
                yield added

    def planned(self) -> int:
        return self._site.listings.count(position=self.in_reach)

    def waiting(self) -> int:
        return self._site.listings.count(position=self.in_reach, reason="")

    def positions(self, within: Range) -> Iterator[str]:
        """Those of the URLs that wait."""
        listings = self._site.listings.scan(["url"], order="position", position=within, reason="")
        return (listing.position for listing in listings)

    def queues(self, within: Range | None = None) -> list[Queue]:
        """A queue for each host that has waiting URLs."""
        within = within or self.in_reach
        queues, above, last = [], within.above, str(within.up_to)
        while first := self._first_waiting(Range(above, last)):
            end = min(position_in_reach(urls.host(first.url), "~"), last)
            queues.append(self._queue(Range(above, end)))
            above = end
        return queues

    def link_check_queues(self) -> list[Queue]:
        checks, queues, above = self._site.link_checks, [], ""
        while first := next(checks.scan(["url"], batch_size=1, url=Range(above), reason=""), None):
            last_of_origin = urls.end_of_origin(first.url)
            queues.append(self._link_check_queue(Range(above, last_of_origin)))
            above = last_of_origin
        return queues

    def far_ahead(self, host: str) -> list[str]:
        """Two waiting URLs of a host, from well beyond those that are being fetched."""
        own = Range(position_in_reach(host, ""), position_in_reach(host, "~"))
        waiting = self._site.listings.scan(["url"], order="position", position=own, reason="")
        found = [each.url for each in itertools.islice(waiting, 100_000)]
        return list(dict.fromkeys(found[-1:] + found[len(found) // 2 :][:1]))

    def _first_waiting(self, within: Range) -> Listing | None:
        waiting = self._site.listings.scan(
            ["url"], order="position", batch_size=1, position=within, reason=""
        )
        return next(waiting, None)

    def _queue(self, within: Range) -> Queue:
        def tasks(size: int) -> Iterator[Task]:
            site = self._site
            for batch in site.listings.batches(order="position", batch_size=size, position=within, reason=""):
                pages = latest_answers(site, (listing.url for listing in batch))
                targets = latest_answers(site, (page.target for page in pages.values() if page.target))
                for listing in batch:
                    page = pages.get(listing.url)
                    yield Task(listing, targets.get(page.target) if page and page.target else page)

        return tasks

    def _link_check_queue(self, within: Range) -> Queue:
        def tasks(size: int) -> Iterator[Task]:
            checks = self._site.link_checks.scan(["url"], batch_size=size, url=within, reason="")
            return (Task(Listing(check.url), is_link_check=True) for check in checks)

        return tasks
