"""Holds back a run that would lose too much of a site at once, which is more often an outage than a wish."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from sitecrawl.run.hashes import wording_of, words_without_figures
from sitecrawl.run.identity import share_found
from sitecrawl.store import Page, SiteStore, State, Table, batched

MANY_PAGES, LARGE_SHARE = 10, 0.1
FEW_PAGES, HALF = 3, 0.5
LONGEST_NOTICE = 50_000  # characters that are compared, or a tenth as many words
SHARE_OF_AN_EDIT = 0.2  # of a text, that an edit keeps at the least


def is_too_many(lost: int, established: int) -> bool:
    return (lost > MANY_PAGES and lost > established * LARGE_SHARE) or is_most(lost, established)


def is_most(lost: int, total: int) -> bool:
    return lost >= FEW_PAGES and lost > total * HALF


def overwritten(site: SiteStore) -> dict[str, str]:
    """The live pages that this run would give one text, such as a firewall's notice, with its wording."""
    reworded = list(_reworded(site))
    shared = Counter(wording for _, wording, _ in reworded)
    # The pages by their whole new text, and then by the wording that they had.
    groups: dict[int, dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
    for url, wording, old_wording in reworded:
        if shared[wording] > 1:
            groups[hash(_title_and_text(site.drafts, url)[1])][old_wording].append((url, wording))
    found: dict[str, str] = {}
    for by_old_wording in groups.values():
        for alike in by_old_wording.values():
            # Pages that never differed but in their figures may have had their template edited.
            is_notice = not _is_edit(site, alike[0][0]) if len(alike) > 1 else len(by_old_wording) > 1
            if is_notice:
                found.update(alike)
    return found


def _reworded(site: SiteStore) -> Iterator[tuple[str, str, str]]:
    """The URL, new wording and old wording of each live page whose draft has another."""
    for batch in batched(site.drafts.scan(["wording", "fingerprint"])):
        stored = site.pages.get_many((draft.url for draft in batch), ["state", "wording", "fingerprint"])
        for draft in batch:
            old = stored.get(draft.url)
            if not (old and old.state == State.LIVE and draft.wording):
                continue
            if not (wording := old.wording):  # format 1 has none
                wording = wording_of(site.pages.get_many([old.url], ["markdown"])[old.url].markdown, old.url)
            if wording != draft.wording:
                yield draft.url, draft.wording, wording


def _is_edit(site: SiteStore, url: str) -> bool:
    """An edit keeps the title or some of the text."""
    old_title, old_text = _title_and_text(site.pages, url)
    new_title, new_text = _title_and_text(site.drafts, url)
    return bool(old_title and old_title in new_title) or share_found(old_text, new_text) >= SHARE_OF_AN_EDIT


def _title_and_text(table: Table[Page], url: str) -> tuple[str, str]:
    """Both without their figures."""
    page = table.get_many([url], ["title", "markdown"])[url]
    title, text = (
        " ".join(words_without_figures(each[:LONGEST_NOTICE], url, LONGEST_NOTICE // 10))
        for each in (page.title, page.markdown)
    )
    return title, text
