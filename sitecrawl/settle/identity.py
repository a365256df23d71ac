"""Which URLs are one page. The result depends on their answers alone, never on their order."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from sitecrawl import urls
from sitecrawl.hashes import share_found
from sitecrawl.store import Answer, Page, State
from sitecrawl.store.records import CanonicalFault

STATES = {Answer.PAGE: State.LIVE, Answer.FILE: State.FILE}


@dataclass
class Verdict:
    state: State = State.OUT
    alias_of: str = ""
    aliases: list[str] = field(default_factory=list)
    canonical: str = ""
    canonical_fault: CanonicalFault = CanonicalFault.NONE


def judge_alone(page: Page) -> Verdict:
    """The verdict on a page that has no copy, is named by none, and names none but on a foreign host."""
    state = STATES.get(page.answer, State.OUT) if page.sources else State.OUT
    if state is not State.OUT and page.defers_to:
        return Verdict(state, canonical=page.defers_to, canonical_fault=CanonicalFault.FOREIGN)
    return Verdict(state, canonical_fault=_conflict(page))


def _conflict(page: Page) -> CanonicalFault:
    return CanonicalFault.CONFLICT if len(page.canonicals) > 1 else CanonicalFault.NONE


def shares_content(page: Page, target: Page) -> bool:
    """Whether a canonical link is believable: the same title, or most of the page's text."""
    # A single-page app gives every route the home page's title and canonical, so there the heading decides.
    is_home = target.url == urls.origin(target.url) + "/"
    is_other = is_home and page.markdown.partition("\n")[0] != target.markdown.partition("\n")[0]
    if page.title and page.title.casefold() == target.title.casefold() and not is_other:
        return True
    return share_found(page.markdown, target.markdown) > 0.5


class Identities:
    """Judges pages that redirect, name a canonical or have equal content, and all that they name.

    A page counts as listed when it has sources. Pinned pages are those whose removal is held back: they
    stay live whatever they name, and take no new aliases. `alternates_of` gives a page's hreflang URLs.
    """

    def __init__(
        self,
        pages: Mapping[str, Page],
        is_alike: Callable[[str, str], bool],
        is_own_host: Callable[[str], bool],
        pinned: Collection[str] = (),
        alternates_of: Callable[[str], Collection[str]] = lambda _: (),
    ) -> None:
        self._pages = pages
        self._pinned = pinned
        self._alternates_of = alternates_of
        self.verdicts = {url: Verdict(canonical_fault=_conflict(page)) for url, page in pages.items()}
        self._leads_to: dict[str, str] = {}
        named = self._named_canonicals(is_own_host)
        for url, target in named.items():
            self._weigh_canonical(url, target, named, is_alike)
        for url, page in pages.items():
            if page.answer == Answer.REDIRECT and (end := self.destination(url)) and end.answer in STATES:
                self._leads_to[url] = end.url
        self._give_verdicts()

    def destination(self, url: str) -> Page | None:
        """Where a URL's redirects end; None in a loop, or at a URL that was never tried."""
        seen = set()
        while (page := self._pages.get(url)) and page.answer == Answer.REDIRECT and url not in seen:
            seen.add(url)
            url = page.target
        return None if url in seen else page

    def _named_canonicals(self, is_own_host: Callable[[str], bool]) -> dict[str, str]:
        """Map each page to the other fetched page that it names, and judge the rest."""
        named = {}
        for url, page in self._pages.items():
            if page.answer not in STATES or not page.defers_to:
                continue
            verdict, target = self.verdicts[url], self.destination(page.defers_to)
            if page.defers_to not in self._pages:  # never fetched, which is a fault only on another host
                if not is_own_host(page.defers_to):
                    verdict.canonical, verdict.canonical_fault = page.defers_to, CanonicalFault.FOREIGN
            elif target is None or target.answer not in STATES:
                verdict.canonical_fault = CanonicalFault.BROKEN
            elif target.answer == Answer.FILE and page.answer == Answer.PAGE:
                verdict.canonical = target.url
            elif target.url != url:
                named[url] = target.url
        return named

    def _weigh_canonical(
        self, url: str, target: str, named: dict[str, str], is_alike: Callable[[str, str], bool]
    ) -> None:
        verdict, seen, last = self.verdicts[url], {url}, target
        while last in named and last not in seen:
            seen.add(last)
            last = named[last]
        if last in seen:
            verdict.canonical_fault = CanonicalFault.LOOP
        elif url not in self._pinned:
            verdict.canonical = target
            page = self._pages[url]
            is_copy = page.fingerprint and page.fingerprint == self._pages[target].fingerprint
            # A file has no text to compare.
            if is_copy or page.answer == Answer.FILE or is_alike(url, target):
                self._leads_to[url] = target
            else:
                verdict.canonical_fault = CanonicalFault.SUSPECT

    def _give_verdicts(self) -> None:
        roots: dict[str, str] = {}  # for each URL that is listed, or that a listed one leads to
        for url in (url for url, page in self._pages.items() if page.sources or url in self._pinned):
            chain = [url]
            while chain[-1] in self._leads_to and chain[-1] not in roots:
                chain.append(self._leads_to[chain[-1]])
            roots |= dict.fromkeys(chain, roots.get(chain[-1], chain[-1]))
        winners = self._winners(roots)
        for url in sorted(roots):
            verdict, winner = self.verdicts[url], winners.get(roots[url], roots[url])
            if winner == url:
                verdict.state = STATES.get(self._pages[url].answer, State.OUT)
            else:
                verdict.state, verdict.alias_of = State.ALIAS, winner
                self.verdicts[winner].aliases.append(url)
        for verdict in self.verdicts.values():  # a suspect canonical's target may itself be an alias
            if (target := self.verdicts.get(verdict.canonical)) and target.alias_of:
                verdict.canonical = target.alias_of

    def _winners(self, roots: dict[str, str]) -> dict[str, str]:
        """For pages with equal content, the one URL that stands for them all.

        If one copy names a canonical page, the others join that page too, unless they are named as canonical
        themselves.
        """
        declared = {self._leads_to[url] for url in roots if url in self._leads_to}
        settled = {url: url for url in self._pinned} | {
            url: original for url in roots if (original := self._pinned_original(url))
        }
        copies = defaultdict(list)
        for url in roots:
            if (page := self._pages[url]).answer == Answer.PAGE and page.fingerprint and url not in settled:
                copies[page.fingerprint].append(url)

        def preference(url: str) -> tuple[object, ...]:
            page = self._pages[url]
            return (
                url not in declared,
                bool(self.verdicts[url].canonical),
                page.canonicals != [url],
                not page.sources,
                not url.startswith("https:"),
                len(url),
                url,
            )

        winners: dict[str, str] = {}
        for group in copies.values():
            own = [url for url in group if roots[url] == url]
            if len(group) > 1 and own:
                editions = self._regional_editions(own)
                among_own = min(editions or own, key=preference)
                among_all = min(editions or (roots[url] for url in group), key=preference)
                winners |= {url: among_own if url in declared else among_all for url in own}
                winners |= {url: url for url in editions}
        winners |= settled
        return {url: winners.get(winner, winner) for url, winner in winners.items()}

    def _pinned_original(self, url: str) -> str:
        """The pinned page that this one already was a copy of, and still is."""
        page = self._pages[url]
        original = self._pages.get(page.alias_of) if page.alias_of in self._pinned else None
        return original.url if original and page.fingerprint == original.fingerprint != "" else ""

    def _regional_editions(self, copies: list[str]) -> list[str]:
        """Self-canonical pages that name each other by hreflang are separate pages, whatever their text."""
        if len(copies) < 2:
            return []
        named = {url: self._alternates_of(url) for url in copies if self._pages[url].canonicals == [url]}
        return [
            url
            for url, others in named.items()
            if any(url in named.get(other, ()) for other in others if other != url)
        ]
