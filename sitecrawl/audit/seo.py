"""What `audit=seo` finds in each page's head, and in redirects."""

import re
from collections import Counter
from collections.abc import Iterator

from sitecrawl import urls
from sitecrawl.audit.findings import Collector
from sitecrawl.audit.site import AuditedSite, describe_hops, has_other_canonical
from sitecrawl.display import clip
from sitecrawl.store import Answer, Not, Page, State

MAX_QUOTED_LENGTH = 300  # enough to recognise a title or description
COLUMNS = ["canonical", "title_tag", "meta_description", "content_type", "language", "hreflang"]
LATER_PAGE_OF_A_LIST = re.compile(
    r"/page[/-]?\d+(?:/|\.html?)?(?:\?|$)|[?&](?:paged?|start|offset)=\d"
    r"|/(?:index|archives?|(?:tag|category|author)/[^/]+?)[-_]?\d+\.html?$"  # as Pelican numbers them
)
# The "none" in "max-image-preview: none" does not count.
NOINDEX = re.compile(r"(?:^|[\s,])(?:noindex|(?<!: )none)(?:$|[\s,])", re.IGNORECASE)
NO_TAG = {
    "title": "it has no <title>, or an empty one",
    "description": "it has no meta description, or an empty one",
}


def check_seo(audited: AuditedSite, collector: Collector) -> None:
    _check_texts(audited, collector)
    for url, hops in sorted(audited.redirects.items()):
        if len(hops) > 1:
            collector.add("redirect_chain", url, describe_hops(hops))
    pages = audited.site.pages
    for page in pages.scan(["canonicals"], answer=Answer.PAGE, state=Not(State.OUT)):
        if named := [url for url in page.canonicals if url in audited.redirects]:
            detail = f"names {named[0]}: {describe_hops(audited.redirects[named[0]])}"
            collector.add("canonical_redirected", page.url, detail)
    for page in pages.scan(["googlebot", "robots"], state=State.LIVE, googlebot=Not("")):
        if NOINDEX.search(page.googlebot) and not NOINDEX.search(page.robots):
            collector.add("googlebot_noindex", page.url, f"it tells Googlebot: {page.googlebot}")


def _check_texts(audited: AuditedSite, collector: Collector) -> None:
    """The pages are read twice, so that no text has to be held, only its hash."""
    uses = Counter(key for _, _, text, key in _texts(audited) if text)
    for url, name, text, key in _texts(audited):
        if not text:
            collector.add(f"missing_{name}", url, NO_TAG[name])
        elif uses[key] > 1:
            detail = f'{uses[key]:,} pages have the {name} "{clip(text, MAX_QUOTED_LENGTH)}"'
            collector.add(f"duplicate_{name}", url, detail)


def _texts(audited: AuditedSite) -> Iterator[tuple[str, str, str, int]]:
    """Each page's title and description, with a key that is the same for duplicates."""
    # A page's tags are on record only if the time of its download is.
    for page in audited.site.pages.scan(COLUMNS, state=State.LIVE, fetched_at=Not("")):
        if "html" in page.content_type and not has_other_canonical(page):
            # Translations may share a text, and so may the pages of one long list.
            peers = page.url if LATER_PAGE_OF_A_LIST.search(page.url) else _language(page)
            for name, written in (("title", page.title_tag), ("description", page.meta_description)):
                text = " ".join(written.split())
                yield page.url, name, text, hash((name, peers, text.casefold()))


def _language(page: Page) -> str:
    own_codes = (code for code, url in page.hreflang if urls.normal_or_empty(url) == page.url)
    return next((code for code in own_codes if code != "x-default"), page.language).lower()
