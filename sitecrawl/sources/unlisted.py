"""The stored pages that this run did not find, where that proves nothing. Their answers decide."""

from collections.abc import Iterator

from sitecrawl.sources.contract import Context
from sitecrawl.store import Listing, State
from sitecrawl.store.plan import rank_by_age


class UnlistedPages:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._has_led = False

    def leads(self) -> Iterator[Listing]:
        if self._has_led:
            return
        self._has_led = True
        context = self._context
        for page in context.site.pages.scan(["run", "sources"], state=[State.LIVE, State.FILE, State.ALIAS]):
            if context.plan.still_listed_by(page.sources):
                reason = context.refusal(page.url)
                if reason not in ("host", "pattern"):  # a narrower filter removes nothing
                    yield Listing(page.url, f"{rank_by_age(page.run, context.run)} {page.url}", reason=reason)
