"""The targets that `check_links` asks for: those on the site's own hosts that the run has not fetched."""

from collections.abc import Iterator

from sitecrawl.sources.contract import Context
from sitecrawl.sources.link_rules import link_target
from sitecrawl.sources.links import MAX_REMEMBERED
from sitecrawl.store import Answer, LinkCheck, Listing, Not, Page, batched
from sitecrawl.store.answers import latest_answers
from sitecrawl.store.plan import CAPPED
from sitecrawl.store.records import lines

COLUMNS = ["links", "link_kinds", "hreflang"]


def add_link_checks(context: Context) -> None:
    site = context.site
    for batch in batched(_targets(context)):
        listings = site.listings.get_many(batch, ["position", "reason"])
        due = [url for url in batch if url not in listings or _is_unvisited(listings[url])]
        arrived_at = {
            url for url, page in latest_answers(site, due).items() if _has_answered(page, context.run)
        }
        site.link_checks.add([LinkCheck(url, "ok") for url in due if url in arrived_at])
        site.link_checks.add([LinkCheck(url) for url in due])


def _targets(context: Context) -> Iterator[str]:
    site = context.site
    seen: set[str] = set()
    for batch in batched((page.url for page in site.pages.scan(["url"], answer=Not(Answer.NONE))), 50):
        for page in latest_answers(site, batch, COLUMNS).values():
            if len(seen) > MAX_REMEMBERED:
                seen.clear()
            written = _links(page) - seen
            seen |= written
            targets = filter(None, (link_target(link.partition("#")[0]) for link in sorted(written)))
            yield from filter(context.is_own_host, targets)


def _is_unvisited(listing: Listing) -> bool:
    """Links into a trap are not checked: the server makes their pages up, and there are thousands."""
    return listing.position > CAPPED and listing.reason != "trap"


def _links(page: Page) -> set[str]:
    special = (line.partition(" ")[2] for line in lines(page.link_kinds))
    return {*lines(page.links), *special, *(url for _, url in page.hreflang)}


def _has_answered(page: Page, run: int) -> bool:
    """Whether a redirect has led this run to the page."""
    return page.run == run and page.answer in (Answer.PAGE, Answer.FILE) and 200 <= page.http_status < 300
