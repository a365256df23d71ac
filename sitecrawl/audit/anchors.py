"""Finds the links whose fragment names an id that their target lacks."""

from functools import lru_cache
from urllib.parse import unquote

from sitecrawl.audit.findings import Collector
from sitecrawl.audit.site import AuditedSite
from sitecrawl.links import link_target, named_ids
from sitecrawl.store import Answer
from sitecrawl.store.records import lines

MAX_HOPS = 5
REMEMBERED_PAGES = 2000


def check_anchors(audited: AuditedSite, collector: Collector) -> None:
    ids_at = lru_cache(REMEMBERED_PAGES)(lambda url: _ids_at(audited, url))
    for page in audited.linking_pages(["fragments"]):
        missing = {
            f"{url}#{name}"
            for link, fragments in page.fragments.items()
            if (url := link_target(link)) and (ids := ids_at(url))
            for name in named_ids(fragments)
            if name not in ids and unquote(name) not in ids
        }
        for target in sorted(missing):
            collector.add(
                "broken_anchor", page.url, f"links to {target}, but nothing there has that id", target
            )


def _ids_at(audited: AuditedSite, url: str) -> set[str]:
    """Empty if they are not known, as of a PDF, of another site's page or of one that is broken."""
    site = audited.site
    for _ in range(MAX_HOPS):
        if url in audited.broken_targets or audited.scope.is_outside(url):
            break
        check = site.listings.get_many([url], ["link_reading", "link_markup"]).get(url)
        if check and check.link_reading:
            return set(lines(check.link_markup.get("ids", "")))
        if not (page := site.pages.get_many([url], ["answer", "target", "ids"]).get(url)):
            break
        if page.answer is not Answer.REDIRECT:
            return set(lines(page.ids)) if page.answer is not Answer.NONE else set()
        url = page.target
    return set()
