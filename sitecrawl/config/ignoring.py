"""How users write the findings to ignore: a code, and perhaps a URL pattern after a space."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator

from sitecrawl.config.patterns import compile_pattern
from sitecrawl.config.values import Texts


def split_entry(entry: str) -> tuple[str, str]:
    """The code and the pattern, which is empty for all URLs."""
    code, _, pattern = entry.partition(" ")
    return code.removesuffix(":"), pattern.strip()


def url_matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Tests a URL as include and exclude do: as it is sent, and as a browser shows it."""
    compiled = [compile_pattern(pattern) for pattern in patterns]
    return lambda url: any(pattern.search(each) for each in {url, unquote(url)} for pattern in compiled)


def _as_entries(value: Any) -> Any:
    """A site file may also map codes to patterns."""
    if isinstance(value, dict):
        return [f"{code} {pattern}" for code, patterns in value.items() for pattern in _listed(patterns)]
    return value


def _listed(patterns: Any) -> list[str]:
    listed = patterns if isinstance(patterns, list) else [patterns]
    if not all(isinstance(pattern, str) and pattern for pattern in listed):
        raise ValueError('give each code a URL pattern, a list of them, or "*" for all URLs')
    return listed


def _check_patterns(entries: list[str]) -> list[str]:
    for entry in entries:
        compile_pattern(split_entry(entry)[1])
    return entries


IgnoredFindings = Annotated[Texts, BeforeValidator(_as_entries), AfterValidator(_check_patterns)]
