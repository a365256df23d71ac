"""How users write the findings to ignore: a code, and perhaps a URL pattern after a space."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from sitecrawl.config.patterns import compile_pattern
from sitecrawl.config.values import Texts


def split_entry(entry: str) -> tuple[str, str]:
    """The code and the pattern, which is empty for all URLs."""
    code, _, pattern = entry.partition(" ")
    return code.removesuffix(":"), pattern.strip()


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
