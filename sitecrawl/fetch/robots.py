"""What a site allows: robots.txt (RFC 9309), and the directives of robots meta tags and X-Robots-Tag.

Protego matches the patterns. Version 0.7 departs from the RFC in ways that change answers, and `Rules` makes
up for them. tests/test_robots.py has a test for each, which fails once Protego has closed that gap.

- It decodes reserved characters, so that "%3F" equals "?". We encode rules and paths once more.
- It ranks rules by their encoded length, so that "/*?" beats "/abc". We rank them ourselves.
"""

import math
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse, groupby
from typing import NamedTuple
from urllib.parse import quote

from protego import Protego

from sitecrawl import urls
from sitecrawl.text import decode

MAX_ROBOTS_BYTES = 500 * 1024  # section 2.5

# The misspellings that Google's parser forgives, and a missing colon.
_LINE = re.compile(
    r"(?:(?P<agent>user[-_ ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    r"|(?P<delay>crawl[-_ ]?delay)|(?P<sitemap>site[- ]?maps?))(?:\s*+[:：]|\s|$)",
    re.IGNORECASE,
)
_AFTER_TOKEN = re.compile(r"[^\w-].*", re.DOTALL)
_PRODUCT = re.compile(r"(?:^|[\s;(])([\w-]+)/")
_BROWSER_PART = re.compile("mozilla|applewebkit|gecko|chrome|safari|firefox|version|mobile|edg")
_DIRECTIVES_WITH_VALUES = {"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"}


class Robots:
    """The rules that the robots.txt found at `url` sets for one user agent."""

    def __init__(self, text: str, url: str, user_agent: str) -> None:
        lines = list(_lines(text))
        token = product_token(user_agent)
        named = any(field == "agent" and token in _agents(value) for field, value in lines)
        rules, delays = _group(lines, token if named else "*")
        self.crawl_delay: float | None = max(delays, default=None)
        self.sitemaps: list[str] = list(dict.fromkeys(_sitemaps(lines, url)))
        self.allows = Rules(rules).allows


def product_token(user_agent: str) -> str:
    """The name, in lower case, by which robots.txt addresses a crawler that sends this User-Agent."""
    agent = user_agent.strip().lower()
    if agent.startswith("mozilla/"):
        if compatible := re.search(r"compatible; *(?!msie)([\w-]+)", agent):
            return compatible[1]
        return next(filterfalse(_BROWSER_PART.fullmatch, _PRODUCT.findall(agent)), "mozilla")
    return _leading_token(agent)


def decode_robots(body: bytes) -> str:
    """The text of a robots.txt in any encoding, up to the last whole line within MAX_ROBOTS_BYTES."""
    text = decode(body[:MAX_ROBOTS_BYTES])
    if len(body) > MAX_ROBOTS_BYTES:  # half a rule would match more than the whole one
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    return text


def is_noindex(value: str) -> bool:
    """Whether a comma-separated robots value keeps a page out of indexes."""
    return any(token.strip().lower() in ("noindex", "none") for token in value.split(","))


def header_directives(values: Iterable[str], user_agent: str) -> str:
    """The directives that bind this crawler, of all those in a response's X-Robots-Tag headers."""
    token = product_token(user_agent)
    binding = []
    for value in values:
        ours = True  # until a "name:" prefix, which holds to the next one or the end of its header
        for directive in map(str.strip, value.split(",")):
            name, colon, rest = directive.partition(":")
            name = name.strip().lower()
            if colon and re.fullmatch(r"\*|[a-z][\w./-]*", name) and name not in _DIRECTIVES_WITH_VALUES:
                ours, directive = name in ("*", "robots") or _leading_token(name) == token, rest.strip()
            if ours and directive:
                binding.append(directive)
    return ", ".join(binding)


def _lines(text: str) -> Iterator[tuple[str, str]]:
    for line in re.split(r"[\r\n]+", text.replace("\ufeff", "")):
        line = line.partition("#")[0].strip()
        if (match := _LINE.match(line)) and match.lastgroup:
            yield match.lastgroup, line[match.end() :].strip()


def _leading_token(agent: str) -> str:
    return _AFTER_TOKEN.sub("", agent)


def _agents(value: str) -> set[str]:
    names = (name.strip() for name in value.lower().split(","))
    return {"*" if name.split()[:1] == ["*"] else _leading_token(name) for name in names} - {""}


def _group(lines: list[tuple[str, str]], agent: str) -> tuple[list["Rule"], list[float]]:
    """The rules and delays of all the groups that name the agent.

    Only a rule ends a group's list of agents (section 2.2.4). A delay is for the agents right above it.
    Protego would choose other groups: it ends one at any line, and lets "site" bind "sitecrawl".
    """
    rules, delays = [], []
    rules_apply = delay_applies = False
    previous = ""
    after_rule = False
    for field, value in lines:
        if field == "agent":
            named = agent in _agents(value)
            rules_apply = named or (rules_apply and not after_rule)
            delay_applies = named or (delay_applies and previous == "agent")
            after_rule = False
        elif field == "delay":
            if delay_applies and (seconds := _seconds(value)) is not None:
                delays.append(seconds)
        elif field == "sitemap":
            continue
        else:
            after_rule = True
            if rules_apply and value.startswith(("/", "*")):
                rules.append(Rule(field == "allow", urls.normalize_escapes(value)))
        previous = field
    return rules, delays


def _seconds(value: str) -> float | None:
    try:
        seconds = float(re.sub(r"s(?:ec(?:ond)?s?)?$", "", value.lower()).replace(",", "."))
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def _sitemaps(lines: list[tuple[str, str]], url: str) -> Iterator[str]:
    for field, value in lines:
        if field == "sitemap" and (reference := value.strip("<>\"'")):
            with suppress(ValueError):
                yield urls.resolve(url, reference)


# Matching a URL against one group's rules

_INDEX_PAGE = re.compile(r"/index\.html?$")
# These equal their escapes. A rule has no other way to write "*" or "$" (section 2.2.3), and URLs have
# "[", "]" and "|" both ways.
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
        # Consecutive rules with the same answer can be tried in any order, so they share one matcher.
        runs = groupby(ranked, lambda rule: rule.allows)
        self._matchers = [(allows, _matcher(run)) for allows, run in runs]

        # A quick first test: no Disallow can match a URL that lacks the rule's longest literal part.
        forbidden = [rule.literals for rule in rules if not rule.allows]
        self._prefixes = _outermost(parts[0] for parts in forbidden if len(parts) == 1)
        infixes = {re.escape(max(parts, key=len)) for parts in forbidden if len(parts) > 1}
        self._has_infix = re.compile("|".join(infixes) if infixes else "^$").search
        self._forbids_nothing = not forbidden

    def allows(self, url: str) -> bool:
        if self._forbids_nothing:
            return True
        url = urls.normalize(url.partition("#")[0])  # the server never sees a hash route
        path = _fold(urls.path(url))
        nearest = self._prefixes[bisect(self._prefixes, path) - 1]
        if not (path.startswith(nearest) or self._has_infix(path)) or path == "/robots.txt":
            return True
        encoded = urls.origin(url) + _encode(path)
        answers = (allows for allows, matcher in self._matchers if not matcher.can_fetch(encoded, "*"))
        return next(answers, True)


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
    """Sorted, without those that extend another. A path can then only start with its nearest predecessor."""
    kept = [" "]  # sorts before any path, and starts none
    for prefix in sorted(prefixes):
        if not prefix.startswith(kept[-1]):
            kept.append(prefix)
    return kept
