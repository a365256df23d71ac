"""Ends the parts of a site that are made up on request, by one rule.

A family of URLs is cut when its latest pages have given no new text and led to no new page. The form of a URL
only says which family it is in, if any: see `families`. The links of a family are followed a batch in each
round, so that it is judged before it floods the frontier.
"""

import re
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import filterfalse, islice
from urllib.parse import unquote

from sitecrawl import urls
from sitecrawl.crawl.families import Families, Family, figures_of, names_a_step
from sitecrawl.hashes import LINK_TARGET, WORD
from sitecrawl.store import Listing

PATIENCE, LEAST_PATIENCE = 200, 30  # idle pages, after which a family is cut
SHARE_OF_THE_CAP = 5  # under max_pages a family's patience is a fifth of it, so that no trap takes the run
NEW_TEXT_MAKES_UP_FOR = 10  # idle pages
WORDS_OF_A_NEW_TEXT = 30  # or half of the page's, if that is fewer
MAX_CHARACTERS = 30_000  # that are read of a page
KNOWN_TEXTS = 2**24  # slots; as they fill up, more texts pass for known, so a crawl still ends
DATE_WORD = re.compile(
    r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?"
    r"|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?|.*\d.*"
)


class Traps:
    def __init__(self, max_pages: int | None = None) -> None:
        share = max_pages // SHARE_OF_THE_CAP if max_pages else PATIENCE
        self._families = Families(max(LEAST_PATIENCE, min(share, PATIENCE)))
        self._members: dict[str, Family | None] = {}  # the links that were admitted, until they are judged
        self._judged: dict[str, Family] = {}  # the members whose links may be in the frontier
        self._held: dict[Family, dict[str, Listing]] = {}

    @property
    def patterns(self) -> list[str]:
        """For `exclude`, one for each trap that has a form."""
        return [family.pattern for family, held in self._held.items() if held and family.pattern]

    def admit(self, link: Listing) -> bool:
        """Whether to follow a link to a new URL now. If not, it is held for `release`."""
        family = self._family_of(link)
        if family and family.is_suspect:
            self._held.setdefault(family, {}).setdefault(link.url, link)
            return False
        self._members[link.url] = family
        return True

    def release(self) -> Iterator[Listing]:
        """The held links that can be followed, now that the last round's pages have been judged."""
        for family, held in self._held.items():
            room = 0 if family.is_exhausted else max(family.patience - family.idle, LEAST_PATIENCE)
            for url in list(islice(filterfalse(family.refuses, held), room)):
                self._members[url] = family
                yield held.pop(url)

    def held(self) -> Iterator[tuple[Listing, str]]:
        """Each with its family's pattern."""
        for family, held in self._held.items():
            pattern = family.pattern
            yield from ((link, pattern) for link in held.values())

    def watches(self, listing: Listing) -> bool:
        """Whether a fetched URL tells anything of a family, as its member or as where a member led."""
        if listing.url not in self._members:  # it is a seed, or another process has admitted it
            self._members[listing.url] = self._family_of(listing) if listing.depth else None
        if self._members[listing.url] or listing.linked_from in self._judged:
            return True
        del self._members[listing.url]
        return False

    def judge(self, listing: Listing, markdown: str, fingerprint: str) -> None:
        family, parent = self._members.pop(listing.url), self._judged.get(listing.linked_from)
        # Each month, and each page of a list, has figures of its own, whichever family its filters put it in.
        figures_count = bool(family and family.figures_count) and not names_a_step(listing.url)
        has_new_text = self._has_new_text(markdown, listing.url, figures_count)
        if family:
            self._judged[listing.url] = family
            is_new = has_new_text and not family.is_made_up
            family.idle = max(family.idle - NEW_TEXT_MAKES_UP_FOR, 0) if is_new else family.idle + 1
        if parent and parent is not family:
            # A URL to print or share a page repeats that page's numbers. A post or a product has its own.
            repeats_figures = figures_of(listing.url) <= figures_of(listing.linked_from)
            is_view = repeats_figures or parent.has_view(listing.url)
            if has_new_text or (fingerprint and not is_view and self._is_new(fingerprint)):
                parent.idle, parent.has_led_on = 0, True
            elif parent.has_view(listing.url):
                parent.idle += 1

    def _family_of(self, link: Listing) -> Family | None:
        return self._families.of(link, self._judged.get(link.linked_from))

    def _has_new_text(self, markdown: str, url: str, figures_count: bool) -> bool:
        """Line by line, as a filtered list only rearranges known lines. A page's own address is no news."""
        address = {word for word in WORD.findall(unquote(urls.path(url)).lower()) if not word.isdigit()}
        new = total = 0
        for line in LINK_TARGET.sub("]", markdown[:MAX_CHARACTERS]).lower().splitlines():
            words = [word for word in WORD.findall(line) if word not in address]
            words = words if figures_count else [word for word in words if not DATE_WORD.fullmatch(word)]
            total += len(words)
            new += len(words) if self._is_new(" ".join(words)) else 0
        return new > 0 and new >= min(total / 2, WORDS_OF_A_NEW_TEXT)

    def _is_new(self, text: str) -> bool:
        slot = zlib.crc32(text.encode(errors="replace")) % KNOWN_TEXTS
        was_known, self._known[slot] = self._known[slot], True
        return not was_known

    @cached_property
    def _known(self) -> bytearray:
        return bytearray(KNOWN_TEXTS)
