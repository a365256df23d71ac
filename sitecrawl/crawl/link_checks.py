"""What `check_links` asks for when the pages are done: the targets of their links, and former pages."""

from collections.abc import Iterator
from itertools import chain

from sitecrawl import urls
from sitecrawl.crawl.frontier import Frontier
from sitecrawl.crawl.links import MAX_REMEMBERED
from sitecrawl.crawl.session import Session
from sitecrawl.fetch.policy import Policy
from sitecrawl.links import link_target, named_ids
from sitecrawl.store import ChangeKind, Page, State, batched
from sitecrawl.store.records import CHECKED, CONTENT, Reading, links_of

Target = tuple[str, Reading]


class LinkChecks:
    def __init__(self, session: Session, policy: Policy, frontier: Frontier) -> None:
        self._site, self._plan, self._run = session.site, session.plan, session.record.number
        self._policy, self._scope = policy, policy.scope
        self._frontier = frontier

    def add_rest_of_build(self) -> bool:
        """Queue a folder's pages that nothing has led to. They will be served, so their links count."""
        return self._frontier.add_link_checks(self._rest_of_build(), self._reached_by_redirect)

    def add(self) -> None:
        targets = chain(self._link_targets(), self._former_pages())
        self._frontier.add_link_checks(targets, self._reached_by_redirect)

    def _rest_of_build(self) -> Iterator[Target]:
        for batch in batched(self._policy.build.pages() if self._policy.build else ()):
            listings = self._site.listings.get_many(chain(*batch), ["handling"]).values()
            fetched = {each.url for each in listings if each.handling in CHECKED}
            fetched |= self._reached_by_redirect([*chain(*batch)])
            for spellings in batch:
                if fetched.isdisjoint(spellings) and not self._scope.refusal(spellings[0]):
                    yield spellings[0], Reading.LINKS

    def _link_targets(self) -> Iterator[Target]:
        seen, seen_with_fragment = set[str](), set[str]()
        for page in chain(self._pages(), self._site.pages_read_for_links()):
            if len(seen) > MAX_REMEMBERED:
                seen, seen_with_fragment = set(), set()
            written = {url for _, url in (*links_of(page), *page.hreflang)} - seen
            new = page.fragments.keys() - seen_with_fragment
            with_fragment = {link for link in new if any(named_ids(page.fragments[link]))}
            seen |= written
            seen_with_fragment |= with_fragment
            for link in sorted(written | with_fragment):
                if not (url := link_target(link.partition("#")[0])) or len(url) > urls.MAX_URL_LENGTH:
                    continue
                if self._scope.allows_host(url):
                    yield url, Reading.IDS if link in with_fragment else Reading.NONE
                elif self._policy.options.check_outside_links:
                    yield url, Reading.NONE

    def _pages(self) -> Iterator[Page]:
        stored = (page.url for page in self._site.pages.scan(["url"]))
        return self._site.stream_latest_answers(stored, ["links", "link_kinds", "fragments", "hreflang"])

    def _former_pages(self) -> Iterator[Target]:
        """The pages that were live in a kept run, and that this run has not come upon."""
        site, columns = self._site, ["sources"]
        live = site.pages.scan(columns, state=State.LIVE)
        removed = site.pages.scan(columns, change=ChangeKind.REMOVED)
        for batch in batched(chain(live, removed)):
            met = site.listings.get_many((page.url for page in batch), ["url"])
            for page in (page for page in batch if page.url not in met and not self._scope.refusal(page.url)):
                is_ours = not page.sources or any(map(self._plan.owns, page.sources))
                if is_ours or self._policy.has_stand_in(page.url):
                    yield page.url, Reading.NONE

    def _reached_by_redirect(self, urls: list[str]) -> set[str]:
        return {
            url
            for url, page in self._site.latest_answers(urls).items()
            if page.run == self._run and page.answer in CONTENT and 200 <= page.http_status < 300
        }
