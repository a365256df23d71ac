"""Make a page's references absolute."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urljoin, urlsplit

_LONGEST_URL = 8192
_TOTAL_LENGTH = 30_000_000  # a long base URL times many short references must not fill the memory
_ORIGIN = re.compile(r"https?://[^/?#]+", re.IGNORECASE)
# References that need no more than joining. urljoin would be the dearest step of extraction.
_SIMPLE = re.compile(r"((?:\.\./)*)((?:[\w%~+-][\w%~+.-]*/)*(?:[\w%~+-][\w%~+.-]*)?(?:\?\S+)?)", re.ASCII)
_LINE_BREAKS = str.maketrans("", "", "\t\r\n")


class Resolver:
    """Resolves references against a page's URL and its <base>, as a browser does."""

    def __init__(self, url: str, base: str = "") -> None:
        self._url = url
        base = _join(url, base.strip())
        self._base = (base if _ORIGIN.match(base) else url).partition("#")[0]
        origin = _ORIGIN.match(self._base)
        self._origin = origin[0] if origin and "/." not in self._base else ""
        self._folders = self._base[len(self._origin) :].partition("?")[0].split("/")[1:-1]
        self._known = {"": self._base}
        self._allowance = _TOTAL_LENGTH

    def resolve(self, reference: str) -> str:
        """The absolute URL, or "" if there is none."""
        target, mark, fragment = reference.strip().partition("#")
        url = self._known.get(target)
        if self._allowance < 0:
            return ""
        if url is None:
            url = self._known[target] = self._absolute(target)
        self._allowance -= len(url)
        return url + mark + fragment if url else ""

    def spend(self, length: int) -> bool:
        """Count a use of a URL, and tell whether the page's allowance covers it."""
        self._allowance -= length
        return self._allowance >= 0

    def resolve_web(self, reference: str) -> str:
        """The absolute URL if it is http or https, else ""."""
        url = self.resolve(reference)
        return url if _ORIGIN.match(url) else ""

    def split_by_host(self, references: Iterable[str]) -> tuple[dict[str, None], dict[str, None]]:
        """The distinct web pages that the references name: those on the page's own host, and the others."""
        targets = dict.fromkeys([_without_place(each) if "#" in each else each for each in references])
        own = dict.fromkeys(map(self.resolve, targets))
        others: dict[str, None] = {}
        origin = _ORIGIN.match(self._url)
        prefix, host = (origin[0] + "/", _host(origin[0])) if origin else ("/", None)
        for url in [url for url in own if not url.startswith(prefix)]:
            origin = _ORIGIN.match(url)
            if not origin or _host(origin[0]) != host:
                del own[url]
                if origin:
                    others[url] = None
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
        kept = max(0, len(self._folders) - len(steps) // 3)
        return "/".join([self._origin, *self._folders[:kept], rest])


def _without_place(reference: str) -> str:
    """Drop a fragment that names a place in a page. A route, after "#/" or "#!", names a page of its own."""
    target, _, fragment = reference.partition("#")
    is_route = fragment.startswith(("/", "!")) and fragment.strip("/! ") and fragment.isprintable()
    return reference if is_route and len(fragment) < _LONGEST_URL else target


def _join(base: str, reference: str) -> str:
    path, mark, query = reference.translate(_LINE_BREAKS).partition("?")
    try:
        return urljoin(base, path.replace("\\", "/") + mark + query)
    except ValueError:
        return ""


@lru_cache(maxsize=256)
def _host(origin: str) -> tuple[str | None, int | None]:
    try:
        parts = urlsplit(origin)
        return parts.hostname, None if parts.port in (80, 443) else parts.port
    except ValueError:
        return origin, None
