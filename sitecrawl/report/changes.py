"""For report.html: how the changed pages changed, and why others were removed or are stale."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from sitecrawl import outcomes
from sitecrawl.report.text import clip
from sitecrawl.store import Page, Range, RunRecord, SiteStore, State
from sitecrawl.store.diffs import page_diff

MAX_STALE_PAGES = 100
MAX_DIFF_LINES = 60
MAX_LINE_LENGTH = 500
MAX_COMPARED_CHARACTERS = 2_000_000  # of all pages together, so that the report never holds a run up
MEANINGS = outcomes.REASONS | outcomes.FATES


class Entry(NamedTuple):
    """One page in a list of the changes."""

    url: str
    note: str = ""
    diff: tuple[str, ...] = ()


def changed_pages(
    report: dict[str, Any], site: SiteStore | None, run: RunRecord | None
) -> dict[str, list[Entry]]:
    """The first pages of each kind of change. Without the run's store, only their URLs are known."""
    urls = report["changedUrls"]
    changes = {kind: [Entry(url) for url in urls[kind]] for kind in ("new", "changed", "removed")}
    if site and run:
        removed = site.pages.get_many(urls["removed"], ["why", "alias_of"])
        stale = site.pages.scan(["why"], state=State.LIVE, stale=True, changed_in=Range(up_to=run.since))
        changes["changed"] = list(_edits(site, run, urls["changed"]))
        changes["removed"] = [Entry(url, _why(removed.get(url) or Page(url))) for url in urls["removed"]]
        shown = min(report["changes"]["stale"], MAX_STALE_PAGES)
        changes["stale"] = [Entry(page.url, _why(page)) for page in islice(stale, shown)]
    return changes


def _why(page: Page) -> str:
    return f"it became an alias of {page.alias_of}" if page.alias_of else MEANINGS.get(page.why, "")


def _edits(site: SiteStore, run: RunRecord, urls: list[str]) -> Iterator[Entry]:
    allowance = MAX_COMPARED_CHARACTERS
    for url in urls:
        page = site.pages.get(url) if allowance > 0 else None
        allowance -= len(page.markdown) if page else 0
        diff = page_diff(site, page, run.since) if page and allowance > 0 else None
        if diff is None:
            yield Entry(url)
        elif not diff:
            yield Entry(url, "its text is the same: its title, description or other metadata changed")
        else:
            lines = diff.removesuffix("\n").split("\n")[2:]  # the first two only name the page
            is_cut = len(lines) > MAX_DIFF_LINES
            note = f"the first {MAX_DIFF_LINES} of {len(lines):,} lines" if is_cut else ""
            yield Entry(url, note, tuple(clip(line, MAX_LINE_LENGTH) for line in lines[:MAX_DIFF_LINES]))
