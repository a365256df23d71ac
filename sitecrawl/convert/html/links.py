"""Make a page's references absolute."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urljoin

_LONGEST_URL = 8192
_LONGEST_ORIGIN = 300
_TOTAL_LENGTH = 30_000_000  # a long base URL times many short references must not fill the memory
_ORIGIN = re.compile(r"https?://[^/?#]+", re.IGNORECASE)
# References that need no more than joining. urljoin would be the dearest step of extraction.
_SIMPLE = re.compile(r"((?:\.\./)*)((?:[\w%~+-][\w%~+.-]*/)*(?:[\w%~+-][\w%~+.-]*)?(?:\?\S+)?)", re.ASCII)
_IS_PLAIN = re.compile(rf'(?:https?://|/(?!/))[!-"$-\[\]-~]{{0,{_LONGEST_URL - 8}}}+').fullmatch
_LINE_BREAKS = str.maketrans("", "", "\t\r\n")


class Resolver:
    """Resolves references against a page's URL and its <base>, as a browser does."""

    def __init__(self, url: str, base: str = "") -> None:
        own = _ORIGIN.match(url)
        self._own_prefix = own[0] + "/" if own else "/"
        self._own_host = _host(own[0]) if own else None
        base = _join(url, base.strip()) if base else url
        self._base = (base if _ORIGIN.match(base) else url).partition("#")[0]
        origin = _ORIGIN.match(self._base)
        self._origin = origin[0] if origin and "/." not in self._base else ""
        self._folders = self._base[len(self._origin) :].partition("?")[0].split("/")[1:-1]
        self._folder = "/".join([self._origin, *self._folders, ""])
        self._known = {"": self._base}
        self._allowance = _TOTAL_LENGTH

    def resolve(self, reference: str) -> str:
        """The absolute URL, or "" if there is none."""
        if self._allowance < 0:
            return ""
        target, mark, fragment = reference.strip().partition("#")
        url = self._known.get(target)
        if url is None:
            url = self._known[target] = self._absolute(target)
        url = url and f"{url}{mark}{fragment}"
        self._allowance -= len(url)
        return url

    def spend(self, length: int) -> bool:
        """Count a use of a URL, and tell whether the page's allowance covers it."""
        self._allowance -= length
        return self._allowance >= 0

    def resolve_web(self, reference: str) -> str:
        """The absolute URL if it is http or https, else ""."""
        url = self.resolve(reference)
        return url if _ORIGIN.match(url) else ""

    def pages(self, references: Iterable[str]) -> dict[str, str]:
        """The URL of the page that each distinct reference names."""
        distinct = dict.fromkeys(references)
        origin, known = self._origin, self._known
        if 0 < len(origin) < _LONGEST_ORIGIN:  # most links are absolute or start from the root
            for each in filter(_IS_PLAIN, distinct):
                if "/." not in each:
                    known[each] = origin + each if each[0] == "/" else each
        urls = {}
        for each in distinct:
            target, _, fragment = each.partition("#")
            page = each if fragment and fragment[0] in "/!" and _is_route(fragment) else target
            urls[each] = known.get(page) or self.resolve(page)
        return urls

    def split_by_host(self, urls: Iterable[str]) -> tuple[dict[str, None], dict[str, None]]:
        """The distinct web pages among absolute URLs: those on the page's own host, and the others."""
        own: dict[str, None] = {}
        others: dict[str, None] = {}
        for url in urls:
            if url.startswith(self._own_prefix):
                own[url] = None
            elif origin := _ORIGIN.match(url):
                (own if _host(origin[0]) == self._own_host else others)[url] = None
        return own, others

    def _absolute(self, target: str) -> str:
        if len(target) > _LONGEST_URL:
            return ""
        if "/." not in target and "\\" not in target and target.isprintable():
            if target.startswith(("https://", "http://", "mailto:", "tel:", "javascript:")):
                return target
            if target[0] == "/" and target[:2] != "//" and self._origin:
                return self._origin + target
        simple = self._origin and _SIMPLE.fullmatch(target)
        if not simple or target[0] == "?":
            return _join(self._base, target)
        steps, rest = simple.groups()
        if not steps:
            return self._folder + rest
        kept = max(0, len(self._folders) - len(steps) // 3)
        return "/".join([self._origin, *self._folders[:kept], rest])


def _is_route(fragment: str) -> bool:
    """Whether a fragment that starts with "/" or "!" names a page of its own, and not a place in one."""
    return bool(fragment.strip("/! ")) and fragment.isprintable() and len(fragment) < _LONGEST_URL


def _join(base: str, reference: str) -> str:
    path, mark, query = reference.translate(_LINE_BREAKS).partition("?")
    try:
        return urljoin(base, path.replace("\\", "/") + mark + query)
    except ValueError:
        return ""


@lru_cache(maxsize=256)
def _host(origin: str) -> str:
    """The host and any unusual port."""
    return origin.partition("://")[2].rpartition("@")[2].lower().removesuffix(":80").removesuffix(":443")
