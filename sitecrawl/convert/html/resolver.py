"""Make a page's references absolute, as a browser does."""

import re
from collections.abc import Iterable
from functools import lru_cache

# This is urljoin, at a tenth of the cost. It is private, but turbohtml's version is pinned.
from turbohtml._html import _url_join

_MAX_URL_LENGTH = 8192  # the usual limit of servers
_URL_BUDGET = 30_000_000  # a long base URL times many short references must not fill the memory
_ORIGIN = re.compile(r"(?i:https?)://[^/?#]+")
_LINE_BREAKS = str.maketrans("", "", "\t\r\n")
_EMPTY_SEGMENT = re.compile(r"(?<=/)(?=/)")


class Resolver:
    """Resolves references against a page's URL and its <base>."""

    def __init__(self, url: str, base: str = "") -> None:
        own = _ORIGIN.match(url)
        self._own_prefix = own[0] + "/" if own else "/"
        self._own_host = _host(own[0]) if own else None
        base = _join(_guarded(url), base.strip()) if base else url
        self._base = _guarded(base if _ORIGIN.match(base) else url)
        self._known: dict[str, str] = {}
        self._budget = _URL_BUDGET

    def resolve(self, reference: str) -> str:
        """The absolute URL, or "" if there is none."""
        if self._budget < 0:
            return ""
        target, mark, fragment = reference.strip().partition("#")
        if (url := self._known.get(target)) is None:
            url = self._known[target] = _join(self._base, target)
        self._budget -= len(url) - len(target)
        return url and f"{url}{mark}{fragment}"

    def spend(self, length: int) -> bool:
        """Charge a repeated URL to the page's budget for URLs, and return whether the budget covers it."""
        self._budget -= length
        return self._budget >= 0

    def resolve_web(self, reference: str) -> str:
        """The absolute URL if it is http or https, else ""."""
        url = self.resolve(reference)
        return url if _ORIGIN.match(url) else ""

    def pages(self, references: Iterable[str]) -> dict[str, str]:
        """Map each distinct reference to the URL of its page. A fragment stays only if it is a route."""
        urls = {}
        for each in dict.fromkeys(references):
            target, _, fragment = each.partition("#")
            if fragment and fragment[0] in "/!" and _is_route(fragment):
                urls[each] = self.resolve(each)
            else:
                urls[each] = self._known.get(target) or self.resolve(target)
        return urls

    def split_by_host(self, urls: Iterable[str]) -> tuple[dict[str, None], dict[str, None]]:
        """The distinct web pages among absolute URLs: those on the page's own host, and the others."""
        own: dict[str, None] = {}
        others: dict[str, None] = {}
        for url in dict.fromkeys(urls):
            if url.startswith(self._own_prefix):
                own[url] = None
            elif origin := _ORIGIN.match(url):
                (own if _host(origin[0]) == self._own_host else others)[url] = None
        return own, others


def _join(base: str, reference: str) -> str:
    """Join as a browser does, which ignores line breaks and reads a backslash in a path as a slash."""
    if len(reference) > _MAX_URL_LENGTH:
        return ""
    if "\\" in reference or not reference.isprintable():
        path, mark, query = reference.translate(_LINE_BREAKS).partition("?")
        reference = path.replace("\\", "/") + mark + query
    if reference.startswith(("https://", "http://")):
        return reference
    try:
        return _url_join(base, reference).replace("\0", "")
    except ValueError:
        return ""


def _guarded(url: str) -> str:
    """A base without its fragment. Joining would drop the empty segment of "/a//b", so that holds a NUL."""
    scheme, slashes, rest = url.partition("#")[0].partition("//")
    return scheme + slashes + _EMPTY_SEGMENT.sub("\0", rest)


def _is_route(fragment: str) -> bool:
    """Whether a fragment that starts with "/" or "!" names a page of a single-page application."""
    return bool(fragment.strip("/! ")) and fragment.isprintable() and len(fragment) < _MAX_URL_LENGTH


@lru_cache(maxsize=256)
def _host(origin: str) -> str:
    """The host and any unusual port."""
    return origin.partition("://")[2].rpartition("@")[2].lower().removesuffix(":80").removesuffix(":443")
