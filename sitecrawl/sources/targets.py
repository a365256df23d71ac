"""The unlisted URLs that this run's pages name as canonical, or refresh to."""

from collections.abc import Iterator

from sitecrawl.sources.contract import Context
from sitecrawl.store import Listing, Page, batched
from sitecrawl.store.plan import FIRST

MAX_ROUNDS = 5  # the longest chain of them that is followed


class Targets:
    def __init__(self, context: Context) -> None:
        self._context = context

    def leads(self) -> Iterator[Listing]:
        site, plan, refusal = self._context.site, self._context.plan, self._context.refusal
        if plan.target_rounds >= MAX_ROUNDS:
            return
        plan.target_rounds += 1
        for table in (site.pages, site.drafts):
            for batch in batched(table.scan(["target", "canonicals"], run=self._context.run)):
                for url in sorted({url for page in batch for url in targets_of(page)}):
                    if (reason := refusal(url)) not in ("host", "pattern"):
                        yield Listing(url, f"{FIRST} {url}", reason=reason)


def targets_of(page: Page) -> list[str]:
    """The other URL that a page defers to, if any."""
    if page.target:
        return [page.target]
    return page.canonicals if len(page.canonicals) == 1 and page.canonicals != [page.url] else []
