"""The stored pages that this run did not find, where that proves nothing. Their answers decide."""

from collections.abc import Iterator
from typing import Any

from sitecrawl.sources.contract import Context
from sitecrawl.store import Listing, Not, State
from sitecrawl.store.contract import to_json
from sitecrawl.store.plan import rank_by_age
from sitecrawl.store.records import IN_THE_SITEMAP


class UnlistedPages:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._has_led = False

    def leads(self) -> Iterator[Listing]:
        if self._has_led:
            return
        self._has_led = True
        context = self._context
        where: dict[str, Any] = {"state": [*IN_THE_SITEMAP, State.ALIAS]}
        if not context.plan.still_listed_by(usual := [context.plan.source]):
            where["sources"] = Not(to_json(usual))  # which spares reading nearly all pages
        for page in context.site.pages.scan(["run", "sources"], **where):
            if context.plan.still_listed_by(page.sources):
                reason = context.refusal(page.url)
                if reason not in ("host", "pattern"):  # a narrower filter removes nothing
                    yield Listing(page.url, f"{rank_by_age(page.run, context.run)} {page.url}", reason=reason)
