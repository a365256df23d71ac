"""Finds the pages that a run would overwrite with one text, such as a firewall's notice."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from sitecrawl.hashes import share_found, words_without_figures
from sitecrawl.store import Page, SiteStore, Table, batched
from sitecrawl.store.records import IN_THE_SITEMAP

LONGEST_NOTICE = 50_000  # characters that are compared, or a tenth as many words
SHARE_OF_AN_EDIT = 0.2  # an edit keeps at least this much of a text


def overwritten(site: SiteStore) -> Iterator[dict[str, str]]:
    """Each group of live pages that would get one text, such as a firewall's notice, with opening hashes."""
    rewritten = list(_rewritten(site))
    shared = Counter(opening for _, opening, _ in rewritten)
    # The pages by their whole new text, and then by the opening that they had.
    groups: dict[int, dict[str, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
    for url, opening, old_opening in rewritten:
        if shared[opening] > 1:
            groups[hash(_title_and_text(site.drafts, url)[1])][old_opening].append((url, opening))
    for by_old_opening in groups.values():
        found: dict[str, str] = {}
        for alike in by_old_opening.values():
            # Pages that began alike before share a template, whose edit gives them one text too.
            is_notice = not _is_edit(site, alike[0][0]) if len(alike) > 1 else len(by_old_opening) > 1
            if is_notice:
                found.update(alike)
        yield found


def _rewritten(site: SiteStore) -> Iterator[tuple[str, str, str]]:
    """The URL, new opening and old opening of each live page or file whose draft has another."""
    for batch in batched(site.drafts.scan(["wording"])):
        stored = site.pages.get_many((draft.url for draft in batch), ["state", "wording"])
        for draft in batch:
            old = stored.get(draft.url)
            if old and old.state in IN_THE_SITEMAP and draft.wording not in ("", old.wording):
                yield draft.url, draft.wording, old.wording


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
