"""What changed in a page, from the earlier versions that the store keeps: by lines, or word by word."""

import re
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from sitecrawl.display import option_text
from sitecrawl.hashes import WORD
from sitecrawl.store.contract import Range
from sitecrawl.store.records import VERSIONED, Page, State, Version, version_key
from sitecrawl.store.site import SiteStore

CONTEXT_LINES = 3
MAX_COMPARISONS = 3_000_000  # about a second for one page
MAX_COMPARISONS_PER_WORD = 30
# A number such as 19.99, a word or a sign, with the space before it.
TOKEN = re.compile(rf"\s*+(?:\d++(?:[.,:]\d++)++|{WORD.pattern}|\S)")


class Span(NamedTuple):
    text: str
    mark: str = ""  # "del" or "ins", as in HTML


class Edit(NamedTuple):
    name: str  # of the metadata, or empty for a passage of the text
    spans: list[Span]


def page_diff(site: SiteStore, page: Page, since: int) -> str | None:
    """A unified diff from the page as it was after run `since` to the page as it is now.

    A page that was not live on one side is empty there. None means that the earlier text is not on record.
    """
    before = version_after(site, page, since)
    if before is None:
        return None
    return unified_diff(before.markdown, page.markdown if page.state == State.LIVE else "", page.url)


def unified_diff(before: str, after: str, name: str) -> str:
    """Empty if the texts have the same lines."""
    old, new = _lines(before), _lines(after)
    lines = [] if old == new else [f"--- {name}", f"+++ {name}", *_hunks(old, new)]
    return "".join(f"{line}\n" for line in lines)


def version_after(site: SiteStore, page: Page, run: int) -> Version | None:
    """The page as that run left it: blank if it was not live, and None if that is not on record."""
    replaced_later = Range(version_key(page.url, run), version_key(page.url, page.changed_in))
    first = site.versions.first(key=replaced_later)
    if first and first.stored_in <= run:
        return first
    # Without a version, a page was either not there yet, or changed before the store kept versions.
    is_younger = first is not None or page.state == State.LIVE
    return Version("") if run == 0 or (is_younger and not 0 < page.live_since <= run) else None


def edits(before: Version, page: Page) -> Iterator[Edit]:
    """Each piece of metadata that differs, and then each passage."""
    was = {name: getattr(before, name) for name in VERSIONED if name not in ("anchors", "markdown")}
    was |= before.other_metadata
    old, new = _flatten(was), _flatten({name: getattr(page, name) for name in was})
    for name in old | new:
        if old.get(name) != new.get(name):
            yield Edit(name, mark_words(old.get(name, ""), new.get(name, "")))
    old_lines, new_lines = _lines(before.markdown), _lines(page.markdown)
    for steps in _BoundedMatcher(old_lines, new_lines, MAX_COMPARISONS).get_grouped_opcodes(1):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = steps[0], steps[-1]
        passages = old_lines[old_start:old_end], new_lines[new_start:new_end]
        yield Edit("", mark_words(*("\n".join(lines).strip("\n") for lines in passages)))


def mark_words(before: str, after: str) -> list[Span]:
    """The new text, with the words that it has lost put back. Where only spaces differ, all is marked."""
    old, new = TOKEN.findall(before), TOKEN.findall(after)
    old_words, new_words = [each.lstrip() for each in old], [each.lstrip() for each in new]
    spans: list[Span] = []
    old_at = new_at = 0
    matches = _matches(old_words, new_words) if old_words != new_words else [Match(len(old), len(new), 0)]
    for old_start, new_start, size in matches:
        for mark, text in (("del", "".join(old[old_at:old_start])), ("ins", "".join(new[new_at:new_start]))):
            spans += Span(text.removesuffix(text.lstrip())), Span(text.lstrip(), mark)
        old_at, new_at = old_start + size, new_start + size
        spans.append(Span("".join(new[new_start:new_at])))
    return [span for span in spans if span.text]


def _matches(old: list[str], new: list[str]) -> list[Match]:
    """The common start and end are matched first, so that one edit is found in a text of any length."""
    start = sum(takewhile(bool, map(eq, old, new)))
    end = sum(takewhile(bool, map(eq, reversed(old[start:]), reversed(new[start:]))))
    old_end, new_end = len(old) - end, len(new) - end
    limit = MAX_COMPARISONS_PER_WORD * (len(old) + len(new))
    *inner, _ = _BoundedMatcher(old[start:old_end], new[start:new_end], limit).get_matching_blocks()
    shifted = (Match(start + old_at, start + new_at, size) for old_at, new_at, size in inner)
    return [Match(0, 0, start), *shifted, Match(old_end, new_end, end)]


def _flatten(metadata: dict[str, Any]) -> dict[str, str]:
    """As text. A mapping gives an entry for each key, such as "fields.price"."""
    texts: dict[str, str] = {}
    for name, value in metadata.items():
        if isinstance(value, dict):
            texts |= {f"{name}.{key}": option_text(each) for key, each in value.items()}
        elif value:
            texts[name] = ", ".join(map(option_text, value if isinstance(value, list) else [value]))
    return texts


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for steps in _BoundedMatcher(old, new, MAX_COMPARISONS).get_grouped_opcodes(CONTEXT_LINES):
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

    def __init__(self, old: list[str], new: list[str], limit: int) -> None:
        super().__init__(None, old, new)
        self._old, self._comparisons_left = old, limit

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self._comparisons_left >= 0:
            self._comparisons_left -= sum(1 + len(self.b2j.get(line, ())) for line in self._old[alo:ahi])
        if self._comparisons_left < 0:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)
