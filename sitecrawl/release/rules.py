"""Which URL, if any, stands for a page in the generated sitemap."""

import re
from typing import NamedTuple

from sitecrawl import urls
from sitecrawl.fetch.robots import is_noindex

NOINDEX = "noindex"
OTHER_ORIGIN = "canonical_other_origin"
TOO_LONG = "url_too_long"

_ABSOLUTE = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*+):(?://(?:[^/?#\\]*@)?([^/?#]*))?").match


class Decision(NamedTuple):
    loc: str = ""
    left_out: str = ""  # why there is no loc


def decide(base: str, route: str, canonical: str, robots: str) -> Decision:
    """The one rule for declared and crawled pages alike. `base` has no trailing slash."""
    if robots and is_noindex(robots):
        return Decision(left_out=NOINDEX)
    origin = canonical and _written_origin(canonical)
    if origin and origin != _written_origin(base):
        return Decision(left_out=OTHER_ORIGIN)
    loc = canonical if origin else base + route
    return Decision(loc) if len(loc) <= urls.MAX_URL_LENGTH else Decision(left_out=TOO_LONG)


def _written_origin(url: str) -> str:
    """The scheme, host and port as written, in lower case. Empty for a relative URL."""
    found = _ABSOLUTE(url)
    return f"{found[1]}://{found[2] or ''}".lower() if found else ""


class Addresses:
    """Reads crawled URLs as public ones: the crawled origin and its twins stand for the base."""

    def __init__(self, base: str, crawled_origin: str) -> None:
        self.base = base
        normal = urls.normalize(base)
        self.public_origin = urls.origin(normal)
        self._base_path = normal.removeprefix(self.public_origin).rstrip("/")
        self._origins = urls.twin_origins(crawled_origin) if crawled_origin else []

    def route(self, url: str) -> str | None:
        """What follows the base in a crawled URL's public form. None if it is on another host."""
        origin = urls.origin(url)
        if origin not in self._origins:
            return None
        path = url.removeprefix(origin)
        below = _after(self._base_path, path) if self._base_path else None
        return escape_brackets(path if below is None else below)

    def public(self, url: str) -> str:
        """A normalised URL as the generated files name it."""
        if (route := self.route(url)) is not None:
            return self.base + route
        origin = urls.origin(url)
        path = escape_brackets(url.removeprefix(origin))
        if origin == self.public_origin and not self.base.isascii():  # the same host, but in Punycode
            origin = urls.origin(self.base)
        return origin + path

    def route_of_public(self, url: str) -> str | None:
        """The route of a public URL, if it lies under the base."""
        start = url[: len(self.base)]
        return _after(start, url) if start.lower() == self.base.lower() else None


def escape_brackets(path: str) -> str:
    """Browsers send them as they are, but RFC 3986 and the sitemap schema allow them only around a host."""
    return path.replace("[", "%5B").replace("]", "%5D")


def _after(prefix: str, text: str) -> str | None:
    """What follows a prefix of whole path segments."""
    rest = text[len(prefix) :]
    return rest if text.startswith(prefix) and rest[:1] in ("", "/", "?", "#") else None
