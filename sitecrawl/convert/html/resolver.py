"""Make a page's references absolute, as a browser does."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urljoin

_MAX_URL_LENGTH = 8192  # the usual limit of servers
_MAX_ORIGIN_LENGTH = 300  # a shorter one is put before a reference without charging the budget
_URL_BUDGET = 30_000_000  # a long base URL times many short references must not fill the memory
_ORIGIN = re.compile(r"(?i:https?)://[^/?#]+")
# These two match the usual references, relative and absolute, which need at most a prefix. Passing every link
# to urljoin would be the slowest step of extraction.
_SIMPLE = re.compile(r"((?:\.\./)*)((?:[\w%~+-][\w%~+.-]*/)*(?:[\w%~+-][\w%~+.-]*)?(?:\?\S+)?)", re.ASCII)
_IS_PLAIN = re.compile(rf'(?:https?://|/(?!/))[!-"$-\[\]-~]{{0,{_MAX_URL_LENGTH - 8}}}+').fullmatch
_LINE_BREAKS = str.maketrans("", "", "\t\r\n")


class Resolver:
    """Resolves references against a page's URL and its <base>."""

    def __init__(self, url: str, base: str = "") -> None:
        own = _ORIGIN.match(url)
        self._own_prefix = own[0] + "/" if own else "/"
        self._own_host = _host(own[0]) if own else None
        base = _join(url, base.strip()) if base else url
        self._base = (base if _ORIGIN.match(base) else url).partition("#")[0]
        origin = _ORIGIN.match(self._base)
        is_simple = "/." not in self._base and len(self._base) < _MAX_URL_LENGTH
        self._origin = origin[0] if origin and is_simple else ""
        self._scheme = self._origin.partition("//")[0].lower()
        self._folder = self._base[len(self._origin) :].partition("?")[0].rpartition("/")[0]
        self._known = {"": self._base}
        self._budget = _URL_BUDGET

    def resolve(self, reference: str) -> str:
        """The absolute URL, or "" if there is none."""
        if self._budget < 0:
            return ""
        target, mark, fragment = reference.strip().partition("#")
        url = self._known.get(target)
        if url is None:
            url = self._known[target] = self._absolute(target)
        url = url and f"{url}{mark}{fragment}"
        self._budget -= len(url)
        return url

    def spend(self, length: int) -> bool:
        """Charge a repeated URL to the page's budget for URLs, and return whether the budget covers it."""
        self._budget -= length
        return self._budget >= 0

    def resolve_web(self, reference: str) -> str:
        """The absolute URL if it is http or https, else ""."""
        if _is_plain_url(reference):
            return reference
        url = self.resolve(reference)
        return url if _ORIGIN.match(url) else ""

    def pages(self, references: Iterable[str]) -> dict[str, str]:
        """Map each distinct reference to the URL of its page. A fragment stays only if it is a route."""
        origin, known = self._origin, self._known
        is_quick = 0 < len(origin) < _MAX_ORIGIN_LENGTH
        urls = {}
        for each in dict.fromkeys(references):
            target, _, fragment = each.partition("#")
            if fragment and fragment[0] in "/!" and _is_route(fragment):
                urls[each] = self.resolve(each)
            elif target in known:
                urls[each] = known[target]
            elif is_quick and _IS_PLAIN(target) and "/." not in target:
                urls[each] = known[target] = origin + target if target[0] == "/" else target
            else:
                urls[each] = self.resolve(target)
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

    def _absolute(self, target: str) -> str:
        if len(target) > _MAX_URL_LENGTH:
            return ""
        is_relative = self._origin and target[0] != "/" and ":" not in target[:7]
        if is_relative and (url := _in_folder(self._origin, self._folder, target)):
            return url
        if "/." not in target and "\\" not in target and target.isprintable():
            if target.startswith(("https://", "http://", "mailto:", "tel:", "javascript:")):
                return target
            if target[0] == "/" and self._origin:
                if target[:2] != "//":
                    return self._origin + target
                if _is_plain_url(url := self._scheme + target):
                    return url
        return _join(self._base, target)


@lru_cache(maxsize=2048)  # the pages of a folder share their menus and their files
def _in_folder(origin: str, folder: str, target: str) -> str:
    """The URL of a simple relative reference, or "" for any other."""
    if not (simple := _SIMPLE.fullmatch(target)) or target[0] == "?":
        return ""
    steps, rest = simple.groups()
    folders = folder.split("/")[1:]
    return "/".join([origin, *folders[: max(0, len(folders) - len(steps) // 3)], rest])


def _is_plain_url(url: str) -> bool:
    """Whether it is a web URL that resolving would not change. A pattern would take several times as long."""
    is_web = url.startswith(("https://", "http://")) and url[8:9].isalnum() and len(url) < _MAX_URL_LENGTH
    has_breaks = "\n" in url or "\t" in url or "\r" in url
    return is_web and url[-1].isalnum() and not (has_breaks or "\\" in url or "/." in url)


def _is_route(fragment: str) -> bool:
    """Whether a fragment that starts with "/" or "!" names a page of a single-page application."""
    return bool(fragment.strip("/! ")) and fragment.isprintable() and len(fragment) < _MAX_URL_LENGTH


def _join(base: str, reference: str) -> str:
    """Join as a browser does, which ignores line breaks and reads a backslash in a path as a slash."""
    path, mark, query = reference.translate(_LINE_BREAKS).partition("?")
    try:
        return urljoin(base, path.replace("\\", "/") + mark + query)
    except ValueError:
        return ""


@lru_cache(maxsize=256)
def _host(origin: str) -> str:
    """The host and any unusual port."""
    return origin.partition("://")[2].rpartition("@")[2].lower().removesuffix(":80").removesuffix(":443")
