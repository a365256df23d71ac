"""The URLs of a run, kept in the store in the order in which they are crawled. It can grow meanwhile."""

import heapq
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple, Self

from sitecrawl import urls
from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, Handling, Listing, Page, Range, SiteStore, batched
from sitecrawl.store.plan import Plan
from sitecrawl.store.records import CHECKED, TEMPORARY_REDIRECTS, Hops, Reading
from sitecrawl.store.site import UNCAPPED

WAITING = Range(above="")  # matches the queue of a listing that still waits


class Tier(IntEnum):
    """Under max_pages, the lower tiers get their turn first."""

    EXEMPT = 0  # fetched whatever the cap: the target of a canonical, or what a resumed run has checked
    BY_SCORE = 1  # new or newly dated pages, by what their sitemap says
    BY_AGE = 2  # stored pages, the longest unchecked first
    LINKED = 3


class Lead(NamedTuple):
    """A URL for the frontier, which no sitemap lists. Its listing has a reason if it may not be fetched."""

    listing: Listing
    tier: Tier
    checked_in: int = 0  # the last run that checked it


@dataclass(slots=True, eq=False)
class Task:
    """A URL on its way through Scrapy. It travels in its request's meta, and then on its item."""

    listing: Listing
    known: Page | None = None  # the URL's last answer or, if it redirects, its target's
    steps: Generator[Any, Any, "Visit"] | None = None  # its visit, for as long as that is under way

    # How its download went.
    sent_at: int = 0  # in nanoseconds
    http_status: int = 0
    redirects: Hops = field(default_factory=list)
    body_hash: str = ""
    size: int = 0  # of the body

    omission: str = ""  # what its text lacks
    page: Page | None = None  # what StorePipeline made of its item

    @property
    def url(self) -> str:
        return self.listing.url

    @property
    def had_text(self) -> bool:
        return self.known is not None and self.known.answer is Answer.PAGE

    @property
    def is_diverted(self) -> bool:
        """Whether a temporary redirect led elsewhere, as to a login page, whose answer is not this URL's."""
        is_temporary = any(status in TEMPORARY_REDIRECTS for status, _ in self.redirects)
        return is_temporary and self.redirects[-1][1] != self.url

    def __deepcopy__(self, _: object) -> Self:
        return self  # a pipeline's copy of an item belongs to the same visit


@dataclass(slots=True)
class Visit:
    """How a task ended."""

    task: Task
    reason: Reason
    detail: str = ""
    answer: Page | None = None  # of the URL where redirects ended; None if there was no usable one
    not_modified: bool = False  # the answer only confirms the stored one
    links: dict[str, Any] = field(default_factory=dict)  # of a page that is read, but not stored


Queue = Callable[[int], Iterator[Task]]  # one host's tasks, read from the store that many at a time


class Frontier:
    def __init__(self, site: SiteStore, plan: Plan, max_pages: int | None) -> None:
        self._plan = plan
        self._room: float | None = None  # under the cap; counted once, as a long chain adds to it very often
        self._site = site
        self._listings = site.listings
        self._max_pages = max_pages

    def replace(self, batches: Iterable[list[Listing]]) -> None:
        """Begin with these, in place of the last run's."""
        with ThreadPoolExecutor(1) as thread:  # the store takes one batch while the next is being made
            written: Future[Any] = thread.submit(self._listings.delete)
            for batch in batches:
                written.result()
                written = thread.submit(self._listings.add, batch)
            written.result()

    def add(self, leads: Iterable[Lead]) -> Iterator[list[Listing]]:
        """Add the URLs that are new, and yield them a batch at a time."""
        if self._room is None:
            self._room = self._max_pages - self.planned() if self._max_pages else float("inf")
        positions = self._next_positions()
        for batch in batched(leads):
            by_url = {lead.listing.url: lead for lead in batch}
            known = self._listings.get_many(by_url, ["url"])
            new = [lead for url, lead in by_url.items() if url not in known]
            for listing, tier, checked_in in new:
                if listing.reason:
                    listing.handling, listing.position = Handling.REFUSE, next(positions)
                elif tier is Tier.EXEMPT or (self._room > 0 and not (checked_in and self._plan.takes_turns)):
                    listing.queue, listing.position = urls.host(listing.url), next(positions)
                    self._room -= 1
                else:
                    listing.handling, listing.reason = Handling.CAP, Reason.CAP
                    if checked_in and self._plan.follows_links:  # it leads on by its stored links
                        listing.position = next(positions)
            if added := [lead.listing for lead in new]:
                self._listings.add(added)
                yield added

    def wake(self) -> bool:
        """Give the room that is left under the cap to the longest unchecked pages, if there are any."""
        if not (self._plan.takes_turns and self._room):
            return False
        resting = (each.url for each in self._site.uncapped_listings(["url"], handling=Handling.CAP))
        pages = self._site.stream_latest_answers(resting, ["run"])
        woken = heapq.nsmallest(int(self._room), ((page.run, page.url) for page in pages))
        self.requeue([url for _, url in woken])
        return bool(woken)

    def requeue(self, resting: list[str]) -> None:
        """Fetch URLs after all. At a new position, the links that they have now are followed too."""
        due, positions = {"handling": Handling.FETCH, "reason": Reason.NONE}, self._next_positions()
        self._listings.patch(
            {url: due | {"queue": urls.host(url), "position": next(positions)} for url in resting}
        )
        self._room = self._room and self._room - len(resting)

    def add_link_checks(
        self, targets: Iterable[tuple[str, Reading]], has_answered: Callable[[list[str]], set[str]]
    ) -> bool:
        """Queue the targets that the run has not fetched. `has_answered` picks those that need no request."""
        positions, has_grown = self._next_positions(), False
        for batch in batched(targets):
            readings = dict(sorted(batch, key=lambda each: bool(each[1])))
            known = self._listings.get_many(readings)
            listings = (known.get(url) or Listing(url, handling=Handling.NONE) for url in readings)
            due = [listing for listing in listings if _needs_link_check(listing, readings[listing.url])]
            answered = has_answered([listing.url for listing in due])
            for listing in due:
                listing.is_link_check, listing.position = True, listing.position or next(positions)
                if listing.url in answered:
                    listing.link_reason = Reason.OK
                else:
                    listing.queue, listing.link_reading = urls.host(listing.url), readings[listing.url]
                    has_grown = True
            self._listings.put(due)
        return has_grown

    def planned(self) -> int:
        """The URLs that have had a turn, or wait for one."""
        pages = self._listings.count(position=UNCAPPED, handling=CHECKED)
        return pages + self._listings.count(position=UNCAPPED, is_link_check=True)

    def count_waiting(self) -> int:
        return self._listings.count(queue=WAITING)

    def waiting(self, positions: Range = UNCAPPED) -> Iterator[Listing]:
        return self._listings.scan(order="position", position=positions, queue=WAITING)

    def queues(self, positions: Range = UNCAPPED) -> list[Queue]:
        """A queue for each host that has waiting URLs."""
        hosts = [""]
        while listing := self._listings.first(["queue"], order="queue", queue=Range(above=hosts[-1])):
            hosts.append(listing.queue)
        return [partial(self._tasks, host, positions) for host in hosts[1:]]

    def far_ahead(self, host: str) -> list[str]:
        """Two waiting URLs of a host, from well beyond those that are being fetched."""
        waiting = self._listings.scan(["url"], order="position", queue=host)
        found = [each.url for each in islice(waiting, 100_000)]
        return list(dict.fromkeys(found[-1:] + found[len(found) // 2 :][:1]))

    def _next_positions(self) -> Iterator[int]:
        return count((self._listings.highest("position") or 0) + 1)

    def _tasks(self, host: str, positions: Range, size: int) -> Iterator[Task]:
        site = self._site
        for batch in site.listings.batches(order="position", batch_size=size, queue=host, position=positions):
            pages = site.latest_answers(listing.url for listing in batch)
            targets = site.latest_answers(page.target for page in pages.values() if page.target)
            for listing in batch:
                page = pages.get(listing.url)
                yield Task(listing, targets.get(page.target) if page and page.target else page)


def _needs_link_check(listing: Listing, reading: Reading) -> bool:
    """Links into a trap are not checked: the server makes their pages up, and there are thousands."""
    if listing.is_link_check:
        return bool(listing.queue and reading and not listing.link_reading)
    return listing.handling not in CHECKED and listing.reason is not Reason.TRAP
