"""What URLs answered last. A run's draft, where there is one, is later than the stored page."""

from collections.abc import Iterable, Sequence

from sitecrawl.store.records import PAGE_ANSWER, Page
from sitecrawl.store.site import SiteStore


def latest_answers(
    site: SiteStore, urls: Iterable[str], columns: Sequence[str] = PAGE_ANSWER
) -> dict[str, Page]:
    pages = site.pages.get_many(urls, columns)
    return pages | site.drafts.get_many(pages, columns)  # only a stored page has a draft
