"""Holds back a run that would lose too much of a site at once, which is more often an outage than a wish."""

from collections import defaultdict
from collections.abc import Iterator

from sitecrawl.run.hashes import without_figures, wording_of
from sitecrawl.run.identity import share_found
from sitecrawl.store import Page, SiteStore, State, batched

MANY_PAGES, LARGE_SHARE = 10, 0.1
FEW_PAGES, HALF = 3, 0.5
SHARE_OF_AN_EDIT = 0.2  # of a text, that an edit keeps at the least


def is_too_many(lost: int, established: int) -> bool:
    return (lost > MANY_PAGES and lost > established * LARGE_SHARE) or is_most(lost, established)


def is_most(lost: int, total: int) -> bool:
    return lost >= FEW_PAGES and lost > total * HALF


def overwritten(site: SiteStore) -> dict[str, str]:
    """The live pages that this run would give one text, such as a firewall's notice, with its wording."""
    # The pages by their new wording, and then by the one that they had.
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for draft, old_wording in _reworded(site):
        groups[draft.wording][old_wording].append(draft.url)
    found: dict[str, str] = {}
    for wording, by_old_wording in groups.items():
        for alike in by_old_wording.values():
            # Pages that never differed but in their figures may have had their template edited.
            is_notice = not _is_edit(site, alike[0]) if len(alike) > 1 else len(by_old_wording) > 1
            if is_notice:
                found |= dict.fromkeys(alike, wording)
    return found


def _reworded(site: SiteStore) -> Iterator[tuple[Page, str]]:
    for batch in batched(site.drafts.scan(["wording", "fingerprint"])):
        stored = site.pages.get_many((draft.url for draft in batch), ["state", "wording", "fingerprint"])
        for draft in batch:
            old = stored.get(draft.url)
            if not (old and old.state == State.LIVE and draft.wording):
                continue
            # Format 1 has no wordings.
            wording = old.wording or wording_of(
                site.pages.get_many([old.url], ["markdown"])[old.url].markdown, old.url
            )
            if wording != draft.wording:
                yield draft, wording


def _is_edit(site: SiteStore, url: str) -> bool:
    """An edit keeps the title or some of the text."""
    old, new = (table.get_many([url], ["title", "markdown"])[url] for table in (site.pages, site.drafts))
    old_title, new_title, old_text, new_text = (
        without_figures(text, url) for text in (old.title, new.title, old.markdown, new.markdown)
    )
    return bool(old_title and old_title in new_title) or share_found(old_text, new_text) >= SHARE_OF_AN_EDIT
