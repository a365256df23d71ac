"""Which URLs a crawl may request."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from sitecrawl import urls

REGEX_SYNTAX = re.compile(r"[\\^$()\[\]{}|]|\.[*+]")
ESCAPE = re.compile("%[0-9a-f]{2}", re.IGNORECASE)
PORT = re.compile(r":(\d+)$")


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Text to find in a URL, with * as a wildcard, or else a regular expression."""
    pattern = ESCAPE.sub(lambda escape: escape[0].upper(), pattern)
    text = pattern.removesuffix("$") if "*" in pattern else pattern  # as in robots.txt: /blog/*.html$
    if not REGEX_SYNTAX.search(text):
        parts = [re.escape(part) for part in text.split("*")]
        parts[-1] += pattern.removeprefix(text)
        # Atomic groups keep the time linear, however many wildcards there are.
        return re.compile("^" + "".join(f"(?>.*?{part})" for part in parts))
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern} is not a valid regular expression: {error}") from None


def normalize_host(entry: str) -> str:
    """Normalise an entry of allowed_hosts, which may also be written as an origin."""
    entry = re.sub(r"^https?://", "", entry, flags=re.IGNORECASE).rstrip("/")
    wildcard = "*." if entry.startswith("*.") else ""
    if re.search(r"[/*@?#]", entry.removeprefix(wildcard)):
        raise ValueError("each entry must be a host, host:port or *.domain")
    port = PORT.search(entry)
    name = urls.hostname(urls.normalize(f"http://{entry.removeprefix(wildcard)}"))
    name = f"[{name.strip('[]')}]" if ":" in name else name
    return f"{wildcard}{name}:{int(port[1])}" if port else wildcard + name


def twins(host: str) -> list[str]:
    """A host without and with www."""
    bare = host.removeprefix("www.")
    return [bare, f"www.{bare}"]


def twin_origins(url: str) -> list[str]:
    """A URL's origin with either scheme, and without and with www."""
    return [f"{scheme}://{host}" for scheme in ("http", "https") for host in twins(urls.host(url))]


def _matches(patterns: list[re.Pattern[str]], url: str) -> bool:
    """People write a URL as their browser shows it, too."""
    return any(pattern.search(spelling) for spelling in {url, unquote(url)} for pattern in patterns)


def _with_port(origin: str) -> str:
    scheme, _, host = origin.partition("://")
    return host if PORT.search(host) else f"{host}:{443 if scheme == 'https' else 80}"


class Scope:
    """The hosts and patterns of one crawl. Discovery adds the hosts and the folder of the start URL."""

    def __init__(
        self, allowed_hosts: Sequence[str] = (), include: Iterable[str] = (), exclude: Iterable[str] = ()
    ) -> None:
        self.start_hosts: list[str] = []
        self.folder = ""
        self._allowed_hosts = allowed_hosts
        self._include = [compile_pattern(pattern) for pattern in include]
        self._exclude = [compile_pattern(pattern) for pattern in exclude]

    def start_at(self, url: str) -> None:
        self.start_hosts += [host for host in twins(urls.host(url)) if host not in self.start_hosts]

    def names(self, url: str) -> bool:
        """Whether an entry of allowed_hosts matches the URL."""
        with_port = _with_port(urls.origin(url))
        forms = (with_port, with_port.rpartition(":")[0])
        return any(
            form.endswith(entry[1:]) if entry.startswith("*.") else form == entry
            for entry in self._allowed_hosts
            for form in forms
        )

    def allows_sitemap(self, url: str) -> bool:
        return not self._allowed_hosts or self.names(url)

    def allows_host(self, url: str) -> bool:
        return self.names(url) if self._allowed_hosts else urls.host(url) in self.start_hosts

    def refusal(self, url: str) -> str:
        """Why a page is out of scope: "host", "pattern", or "" if it is in."""
        if not self.allows_host(url):
            return "host"
        if self.folder and not f"{url.removeprefix(urls.origin(url))}/".startswith(self.folder):
            return "pattern"
        if self._include and not _matches(self._include, url):
            return "pattern"
        return "pattern" if self._exclude and _matches(self._exclude, url) else ""
