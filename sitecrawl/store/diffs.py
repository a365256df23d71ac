"""What changed in a page's Markdown, from the earlier versions that the store keeps."""

from collections.abc import Iterator
from difflib import Match, SequenceMatcher

from sitecrawl.store.contract import Range
from sitecrawl.store.records import Page, State, version_key
from sitecrawl.store.site import SiteStore

CONTEXT_LINES = 3
MAX_COMPARISONS = 3_000_000  # about a second for one page


def page_diff(site: SiteStore, page: Page, since: int) -> str | None:
    """A unified diff from the page as it was after run `since` to the page as it is now.

    A page that was not live on one side is empty there. None means that the earlier text is not on record.
    """
    before = _markdown_after(site, page, since)
    if before is None:
        return None
    return unified_diff(before, page.markdown if page.state == State.LIVE else "", page.url)


def unified_diff(before: str, after: str, name: str) -> str:
    """Empty if the texts have the same lines."""
    old, new = _lines(before), _lines(after)
    lines = [] if old == new else [f"--- {name}", f"+++ {name}", *_hunks(old, new)]
    return "".join(f"{line}\n" for line in lines)


def _markdown_after(site: SiteStore, page: Page, run: int) -> str | None:
    replaced_later = Range(version_key(page.url, run), version_key(page.url, page.changed_in))
    first = next(site.versions.scan(["stored_in", "markdown"], batch_size=1, key=replaced_later), None)
    if first and first.stored_in <= run:
        return first.markdown
    # Without a version, a page was either not there yet, or changed before the store kept versions.
    is_younger = first is not None or page.state == State.LIVE
    return "" if run == 0 or (is_younger and not 0 < page.live_since <= run) else None


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for steps in _BoundedMatcher(old, new).get_grouped_opcodes(CONTEXT_LINES):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = steps[0], steps[-1]
        yield f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@"
        for step, old_start, old_end, new_start, new_end in steps:
            yield from (f"{' ' if step == 'equal' else '-'}{line}" for line in old[old_start:old_end])
            if step != "equal":
                yield from (f"+{line}" for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    """Lines count from 1, and an empty span names the line before it."""
    return f"{start + 1 if end > start else start},{end - start}"


class _BoundedMatcher(SequenceMatcher[str]):
    """Matching can take quadratic time. Past a limit, what is left counts as replaced: longer, but true."""

    b2j: dict[str, list[int]]

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._comparisons = old, 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self._comparisons <= MAX_COMPARISONS:
            self._comparisons += sum(1 + len(self.b2j.get(line, ())) for line in self._old[alo:ahi])
        if self._comparisons > MAX_COMPARISONS:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)
