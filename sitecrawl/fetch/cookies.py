"""Cookies as browsers read and send them (RFC 6265). Python's own jar keeps some that cannot be sent back."""

import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from math import inf
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sitecrawl.errors import UsageError
from sitecrawl.text import decode

MAX_COOKIE_BYTES = 4096  # Chromium's limit, for the name and the value together
MAX_COOKIES_PER_DOMAIN = 180  # likewise
MAX_FILE_BYTES = 20_000_000  # more than a browser's whole jar
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# A line of a cookies.txt: host, with subdomains, path, secure, expiry, name and value.
FILE_LINE = re.compile(
    r"(#HttpOnly_)?([^\s#:]++)(?::\d+)?\s+(TRUE|FALSE)\s+(\S+)\s+(TRUE|FALSE)\s+(?:(-?\d{1,20})(?:\.\d+)?\s+)?"
    r"([^\s\0-\x1f]+)(?:\s+([^\0-\x1f]*))?",
    re.IGNORECASE,
)
IP_ADDRESS = re.compile(r"[\d.]+|.*:.*")

Key = tuple[str, str, str]


@dataclass(frozen=True)
class Cookie:
    name: str
    value: str
    domain: str  # with a dot in front if subdomains get it too
    path: str
    expires: float = inf
    secure: bool = False
    http_only: bool = False

    @property
    def key(self) -> Key:
        return self.domain, self.path, self.name

    @property
    def is_expired(self) -> bool:
        return self.expires <= time.time()


class Jar(dict[Key, Cookie]):
    def add(self, cookie: Cookie) -> None:
        if cookie.key not in self:
            neighbours = [key for key, each in self.items() if each.domain == cookie.domain]
            if len(neighbours) >= MAX_COOKIES_PER_DOMAIN:
                del self[neighbours[0]]
        self[cookie.key] = cookie


def parse_cookie(line: str, url: str) -> Cookie | None:
    """Read a Set-Cookie header. None if a browser would drop it."""
    pair, *rest = line.split(";")
    name, value = _split(pair) if "=" in pair else ("", pair.strip())
    if CONTROL_CHARACTER.search(line) or not 0 < len(f"{name}{value}".encode()) <= MAX_COOKIE_BYTES:
        return None
    attributes = {key.lower(): text for key, text in map(_split, rest)}
    parts = urlsplit(url)
    if not (domain := _domain(attributes.get("domain", ""), parts.hostname or "")):
        return None
    if not (path := attributes.get("path", "")).startswith("/"):
        path = parts.path.rpartition("/")[0] or "/"
    flags = "secure" in attributes, "httponly" in attributes
    return Cookie(name, value, domain, path, _expiry(attributes), *flags)


def cookie_header(cookies: Iterable[Cookie], url: str) -> str:
    parts = urlsplit(url)
    host, path = parts.hostname or "", parts.path or "/"
    due = [
        cookie
        for cookie in cookies
        if cookie.domain == host or (cookie.domain.startswith(".") and f".{host}".endswith(cookie.domain))
        if path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/")
        if not cookie.is_expired and (parts.scheme == "https" or not cookie.secure)
    ]
    due.sort(key=lambda cookie: -len(cookie.path))
    return "; ".join(f"{cookie.name}={cookie.value}" if cookie.name else cookie.value for cookie in due)


def _split(pair: str) -> tuple[str, str]:
    name, _, value = pair.partition("=")
    return name.strip(" \t"), value.strip(" \t")


def _domain(asked: str, host: str) -> str:
    """The domain to keep a cookie under, or "" if this host may not set it."""
    if not (asked := asked.lower().removeprefix(".")):
        return host
    if not f".{host}".endswith(f".{asked}"):
        return ""
    if IP_ADDRESS.fullmatch(host) or not _suffix_list()(asked).domain:  # such as co.uk or github.io
        return host if asked == host else ""
    return f".{asked}"


@cache
def _suffix_list() -> Callable[[str], Any]:
    """The copy of the Public Suffix List that comes with tldextract, which would otherwise download one."""
    from tldextract import TLDExtract

    return TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)


def _expiry(attributes: dict[str, str]) -> float:
    with suppress(KeyError, ValueError, OverflowError):
        return time.time() + int(attributes["max-age"])
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(attributes.get("expires", "")):
            return mktime_tz(date)
    return inf


def read_cookies_file(path: Path) -> list[Cookie]:
    """Netscape's format, as browsers export it. Python's own reader refuses what they often write."""
    try:
        with path.open("rb") as file:
            text = decode(file.read(MAX_FILE_BYTES))
    except OSError as error:
        raise UsageError(f"cookies_file: cannot read {path}: {error.strerror}") from None
    cookies = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if found := FILE_LINE.fullmatch(line):
            http_only, host, subdomains, folder, secure, expires, name, value = found.groups("")
            domain = ("." if subdomains.upper() == "TRUE" else "") + host.lower().removeprefix(".")
            flags = secure.upper() == "TRUE", bool(http_only)
            cookies.append(Cookie(name, value, domain, folder, max(float(expires or 0), 0) or inf, *flags))
        elif line.startswith("#HttpOnly_") or line[:1] not in ("", "#"):
            raise UsageError(f"cookies_file: {path}, line {number}: not in the format of a cookies.txt")
    return cookies
