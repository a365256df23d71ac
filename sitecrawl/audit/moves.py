"""Finds the pages that were live and now answer 404, and where their text has moved.

A wrong guess is worse than none. So a page and its new home must be each other's nearest, by a clear margin,
and the home must be the younger of the two: a sibling that was there all along is no move.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from sitecrawl.audit.findings import Collector
from sitecrawl.hashes import phrases
from sitecrawl.outcomes import Reason
from sitecrawl.store import Answer, ChangeKind, Page, Range, SiteStore, State, Version, batched

# To compare all pairs would be too slow, so a sample of a lost page's phrases picks its few candidates.
SAMPLE, CANDIDATES = 32, 8
MOST_OWNERS = 50  # a phrase that more lost pages have is a template's
# Distances, from 0 for the same text to 1 for nothing in common. A tenth of the words changed gives 0.3.
FARTHEST, FARTHEST_WITH_THE_SAME_TITLE = 0.4, 0.6
MARGIN = 0.7  # the most that the distance may be of the runner-up's


class Match(NamedTuple):
    distance: float
    lost: str
    home: str
    is_plausible: bool
    text: int  # a hash of the lost text


def check_lost(site: SiteStore, collector: Collector) -> None:
    lost = {page.url: page for page in _lost_pages(site)}
    homes = _new_homes(site, lost) if lost else {}
    for url in sorted(lost, key=lambda url: (url not in homes, url)):
        moved = f"; its text is now at {homes[url]}" if url in homes else ""
        collector.add("lost_url", url, f"was a page, and now answers 404{moved}", homes.get(url, ""))


def _lost_pages(site: SiteStore) -> Iterator[Page]:
    """Removed pages, and live ones whose removal is held back. Not a 410, which says that it was meant."""
    for batch in batched(site.uncapped_listings(["url"], http_status=404)):
        pages = site.pages.get_many((each.url for each in batch), ["state", "change", "live_since"]).values()
        yield from (page for page in pages if page.state is State.LIVE or page.change is ChangeKind.REMOVED)


def _new_homes(site: SiteStore, lost: dict[str, Page]) -> dict[str, str]:
    matches: defaultdict[str, list[Match]] = defaultdict(list)  # by lost page and by home, the nearest first
    for match in sorted(_matches(site, lost)):
        matches[match.lost].append(match)
        matches[match.home].append(match)

    def is_clear(match: Match, url: str) -> bool:
        # A page that has moved twice has lost two URLs with one text, and those are no rivals.
        rivals = (each for each in matches[url] if (each.text, each.home) != (match.text, match.home))
        return match.distance < MARGIN * next((each.distance for each in rivals), 1)

    nearest = (matches[url][0] for url in lost if matches[url])
    return {
        each.lost: each.home
        for each in nearest
        if each.is_plausible and is_clear(each, each.lost) and is_clear(each, each.home)
    }


def _matches(site: SiteStore, lost: dict[str, Page]) -> Iterator[Match]:
    for url, candidates in _candidates(site, lost).items():
        old_title, old = _last_text(site, lost[url])
        for home in site.pages.get_many(candidates, ["title", "markdown", "live_since"]).values():
            new = phrases(f"{home.title}\n{home.markdown}")
            distance = 1 - 2 * len(old & new) / (len(old) + len(new))
            farthest = FARTHEST_WITH_THE_SAME_TITLE if home.title == old_title else FARTHEST
            is_plausible = distance <= farthest and home.live_since > lost[url].live_since
            yield Match(distance, url, home.url, is_plausible, hash(frozenset(old)))


def _candidates(site: SiteStore, lost: dict[str, Page]) -> dict[str, list[str]]:
    """For each lost page, the few pages that are most like it, going by a sample of its phrases."""
    owners: defaultdict[int, list[str]] = defaultdict(list)
    sizes = {}
    for url, page in lost.items():
        text = _last_text(site, page)[1]
        sizes[url] = len(text)
        for phrase in heapq.nsmallest(SAMPLE, text):
            owners[phrase].append(url)
    telling = {phrase for phrase, urls in owners.items() if len(urls) <= MOST_OWNERS}
    best: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)
    for page in _present_pages(site, lost):
        text = phrases(f"{page.title}\n{page.markdown}")
        for url, found in Counter(chain.from_iterable(owners[each] for each in text & telling)).items():
            shared = min(sizes[url] * found / min(SAMPLE, sizes[url]), len(text))
            likeness = shared / (sizes[url] + len(text))
            best[url] = heapq.nlargest(CANDIDATES, [*best[url], (likeness, page.url)])
    return {url: [home for _, home in found] for url, found in best.items()}


def _present_pages(site: SiteStore, lost: dict[str, Page]) -> Iterator[Page]:
    """While the guard holds a lost page back, an exact copy at its new home counts as its alias."""
    columns, states = ["title", "markdown", "alias_of", "why"], [State.LIVE, State.ALIAS]
    for page in site.pages.scan(columns, batch_size=50, state=states, answer=Answer.PAGE):
        is_present = page.url not in lost and page.why is not Reason.HELD_BACK
        if is_present and (not page.alias_of or page.alias_of in lost):
            yield page


def _last_text(site: SiteStore, page: Page) -> tuple[str, set[int]]:
    """A lost page's title and phrases. A forgotten one has none."""
    last: Page | Version | None
    if page.state is State.LIVE:
        last = site.pages.get(page.url)
    else:
        keys = [each.key for each in site.versions.scan(["key"], key=Range(f"{page.url} ", f"{page.url} ~"))]
        last = site.versions.get(keys[-1]) if keys else None
    return (last.title, phrases(f"{last.title}\n{last.markdown}")) if last else ("", set())
