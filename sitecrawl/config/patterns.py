"""How users write URL patterns and hosts."""

import re
from collections.abc import Callable, Iterable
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


def url_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Tests whether any pattern matches a URL, as it is sent or as a browser shows it."""
    compiled = [compile_pattern(pattern) for pattern in patterns]
    return lambda url: any(pattern.search(each) for each in {url, unquote(url)} for pattern in compiled)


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
