"""One site's part of a store."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sitecrawl.errors import UsageError
from sitecrawl.store.contract import BATCH_SIZE, Not, R, Range, Store, Table, batched
from sitecrawl.store.records import (
    PAGE_ANSWER,
    Draft,
    Listing,
    Note,
    Page,
    Reading,
    RunRecord,
    SitemapFile,
    State,
    Version,
)

KEPT_RUNS = 50  # and so how long removals and earlier versions stay on record
LARGE_ROWS = 50  # read at a time, where they may hold a page's text or links
# The listings that a run's totals count: a condition for each of the two ways to be found.
DISCOVERED: tuple[dict[str, Any], ...] = ({"sitemap": Not("")}, {"sitemap": "", "linked_from": Not("")})
UNCAPPED = Range(above=0)  # a condition on a listing's position
ROBOTS = "robots"  # note, as "robots ORIGIN": the text of that origin's robots.txt when it was last read
PRIVATE = "private"  # note: the site has been crawled with a login


class SiteStore:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = name
        self.pages = self.table(Page)
        self.drafts: Table[Page] = self.table(Draft)
        self.listings = self.table(Listing)
        self.sitemaps = self.table(SitemapFile)
        self.versions = self.table(Version)
        self.runs = self.table(RunRecord)
        self.notes = self.table(Note)

    def table(self, record: type[R]) -> Table[R]:
        return self.store.table(record, self.name)

    def note(self, name: str, default: Any = None) -> Any:
        found = self.notes.get(name)
        return found.value if found else default

    def set_note(self, name: str, value: Any) -> None:
        self.notes.put([Note(name, value)])

    @property
    def is_private(self) -> bool:
        """The one place that decides it. A site stays private until it is forgotten."""
        return bool(self.note(PRIVATE))

    def make_private(self) -> None:
        self.store.keep_from_others()
        self.set_note(PRIVATE, True)

    def live_pages(self, columns: Sequence[str] = ()) -> Iterator[Page]:
        """Stream the live pages in URL order."""
        return self.pages.scan(columns, batch_size=BATCH_SIZE if columns else LARGE_ROWS, state=State.LIVE)

    def latest_answers(self, urls: Iterable[str], columns: Sequence[str] = PAGE_ANSWER) -> dict[str, Page]:
        """What these URLs answered last: a run's draft where there is one, or else the stored page."""
        pages = self.pages.get_many(urls, columns)
        return pages | self.drafts.get_many(pages, columns)

    def stream_latest_answers(self, urls: Iterable[str], columns: Sequence[str]) -> Iterator[Page]:
        for batch in batched(urls, LARGE_ROWS):
            yield from self.latest_answers(batch, columns).values()

    def uncapped_listings(self, columns: Sequence[str], **where: Any) -> Iterator[Listing]:
        """In the order of the crawl, without a pass over those that max_pages left out."""
        return self.listings.scan(columns, order="position", position=UNCAPPED, **where)

    def pages_read_for_links(self) -> Iterator[Page]:
        """The pages of a built folder that are no part of the crawl, with nothing but their links."""
        listings = self.uncapped_listings(["link_markup"], link_reading=Reading.LINKS)
        return (Page(each.url, **each.link_markup) for each in listings)

    def sitemaps_of(self, run: int) -> list[SitemapFile]:
        return sorted(self.sitemaps.scan(run=run), key=lambda file: file.number)

    def last_run(self) -> RunRecord | None:
        number = self.runs.highest("number")
        return self.runs.get(number) if number else None

    def begin_run(self, started_at: float, options: dict[str, Any]) -> RunRecord:
        """Give up an interrupted run, record a new one, and drop what is too old to keep."""
        since = max((run.number for run in self.runs.scan(["number"], settled=True)), default=0)
        number = (self.runs.highest("number") or 0) + 1
        run = RunRecord(number, since=since, started_at=started_at, options=options)
        self.drafts.delete()
        self.runs.update({"open": False}, open=True)
        self.runs.put([run])
        too_old = Range(up_to=number - KEPT_RUNS)
        old = {run.number for run in self.runs.scan(["number"], number=too_old)}
        self.runs.delete(number=[*old - {since}])
        self.versions.delete(replaced_in=too_old)
        return run

    def runs_after(self, since: int | None) -> Range:
        """The runs whose changes a reader lacks who has seen run `since`: a condition on `changed_in`.

        None asks for the latest settled run, and 0 for all runs, which gives every live page.
        """
        runs = {run.number: run for run in self.runs.scan(["since", "settled"])}
        latest = max(runs, default=0)
        settled = max((number for number, run in runs.items() if run.settled), default=0)
        if since is None:
            return Range(runs[settled].since if settled else 0, settled)
        if since == 0:
            return Range(0, latest)
        if since not in runs:
            fault = "has not been made" if since > latest else "is no longer kept"
            raise UsageError(
                f"run {since} of {self.name} {fault} (the latest is {latest}); "
                "to start afresh, drop your copy and ask for everything with --since 0"
            )
        # What an unsettled run changed is shown only with the next settled one.
        return Range(since if runs[since].settled else runs[since].since, settled)

    def robots_txt(self, origin: str) -> str | None:
        """Empty if the origin has none, and None if that has never been found out."""
        text: str | None = self.note(f"{ROBOTS} {origin}")
        return text

    def set_robots_txt(self, origin: str, text: str) -> None:
        self.set_note(f"{ROBOTS} {origin}", text)

    def revision(self) -> str | None:
        """A value that differs whenever the live pages may; None while a run is open."""
        number = self.runs.highest("number") or 0
        run = self.runs.get_many([number], ["open", "finished_at"]).get(number)  # without its large report
        if run is None:
            return ""
        return None if run.open else f"{run.number} {run.finished_at}"
