"""Matches URLs against the Allow and Disallow rules of one robots.txt group, with Protego.

Protego 0.7 departs from RFC 9309 in ways that change answers, and this module makes up for them.
tests/test_robots.py has a test for each, which fails once Protego has closed that gap.

- It decodes reserved characters, so that "%3F" equals "?". We encode rules and paths once more.
- It ranks rules by their encoded length, so that "/*?" beats "/abc". We rank them ourselves.
"""

import re
from bisect import bisect
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from protego import Protego

from sitecrawl import urls

_INDEX_PAGE = re.compile(r"/index\.html?$")
# A rule can only write the first two encoded (section 2.2.3), and URLs have the others both ways.
_SAME_ENCODED = re.compile("%(2A|24|5B|5D|7C)")


class Rule(NamedTuple):
    allows: bool
    pattern: str  # with its escapes normalised

    @property
    def literals(self) -> list[str]:
        """The text between its wildcards."""
        return [_fold(part) for part in self.pattern.removesuffix("$").split("*")]

    @property
    def precedence(self) -> tuple[int, bool]:
        """The longest rule wins, and Allow wins a tie (section 2.2.2)."""
        return len(_fold(self.pattern)), self.allows


class Rules:
    def __init__(self, rules: list[Rule]) -> None:
        # Beyond the RFC, but as Google and others read it: allowing an index page allows its folder's URL.
        folders = [Rule(True, _INDEX_PAGE.sub("/$", rule.pattern)) for rule in rules if rule.allows]
        ranked = sorted({*rules, *folders}, key=lambda rule: rule.precedence, reverse=True)
        # Neighbours in rank that give the same answer need no order, so one matcher serves them.
        self._matchers = [
            (allows, _matcher(run)) for allows, run in groupby(ranked, lambda rule: rule.allows)
        ]

        # Most URLs are far from any rule, and one test shows it: each rule needs its longest literal part.
        forbidden = [rule.literals for rule in rules if not rule.allows]
        self._prefixes = _outermost(parts[0] for parts in forbidden if len(parts) == 1)
        infixes = {re.escape(max(parts, key=len)) for parts in forbidden if len(parts) > 1}
        self._has_infix = re.compile("|".join(infixes) if infixes else "^$").search
        self._forbids_nothing = not forbidden

    def allow(self, url: str) -> bool:
        if self._forbids_nothing:
            return True
        url = urls.normalize(url.partition("#")[0])  # the server never sees a hash route
        path = _fold(url[url.index("/", 8) :])
        nearest = self._prefixes[bisect(self._prefixes, path) - 1]
        if not (path.startswith(nearest) or self._has_infix(path)) or path == "/robots.txt":
            return True
        encoded = urls.origin(url) + _encode(path)
        return next(
            (allows for allows, matcher in self._matchers if not matcher.can_fetch(encoded, "*")), True
        )


def _matcher(rules: Iterable[Rule]) -> Protego:
    """It forbids the URLs that any of the rules matches."""
    patterns = ("*".join(map(_encode, rule.literals)) + "$" * rule.pattern.endswith("$") for rule in rules)
    return Protego.parse("User-agent: *\n" + "".join(f"Disallow: {pattern}\n" for pattern in patterns))


def _encode(literal: str) -> str:
    """Protego decodes what we encode, except "%25". So a "*" or "$" is encoded twice, to stay literal."""
    return quote(literal.replace("*", "%2A").replace("$", "%24"))


def _fold(path: str) -> str:
    return _SAME_ENCODED.sub(lambda escape: chr(int(escape[1], 16)), path) if "%" in path else path


def _outermost(prefixes: Iterable[str]) -> list[str]:
    """In order, and none inside another, so that a path can only start with the one that sorts before it."""
    kept = [" "]  # sorts before any path, and starts none
    for prefix in sorted(prefixes):
        if not prefix.startswith(kept[-1]):
            kept.append(prefix)
    return kept
