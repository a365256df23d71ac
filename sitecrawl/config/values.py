"""How users write the names and values of options, as text or in YAML and JSON."""

import difflib
import json
import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from sitecrawl import urls
from sitecrawl.convert.fields import check_selectors

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
REGEX_SYNTAX = re.compile(r"[\\^$()\[\]{}|]|\.[*+]")
ESCAPE = re.compile("%[0-9a-f]{2}", re.IGNORECASE)
PORT = re.compile(r":(\d+)$")


# Keys


def fold(name: object) -> str:
    """Make maxPages, MaxPages, max_pages and max-pages one name."""
    return "".join(str(name).split()).replace("_", "").replace("-", "").lower()


def camel(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name).replace("BaseUrl", "BaseURL")


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    spellings = {fold(each): each for each in known}
    close = difflib.get_close_matches(fold(name), spellings, n=1, cutoff=cutoff)
    return spellings[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    close = nearest(name, known)
    return f"; did you mean {close}?" if close else ""


class Section(BaseModel):
    """A part of a site file. Keys match in any case, and an empty key counts as absent."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        names, matched = _spellings(cls), {}
        for key, value in data.items():
            if (name := names.get(fold(key))) is None:
                raise ValueError(f"unknown key {key}{suggestion(str(key), map(camel, cls.model_fields))}")
            if name in matched:
                raise ValueError(f"{key} is given twice")
            if value is not None:
                matched[name] = value
        return matched


@cache
def _spellings(section: type[Section]) -> dict[str, str]:
    return {fold(name): name for name in section.model_fields}


# Checks of a text


def must_match(pattern: str, message: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(message)
        return value

    return AfterValidator(check)


def must_not_hold(pattern: str, message: str) -> AfterValidator:
    return must_match(f"(?is)(?!.*(?:{pattern})).*", message)


def _passes(test: Callable[[str], object]) -> AfterValidator:
    """`test` raises a ValueError for a bad value. A good one stays as it was written."""

    def check(value: str) -> str:
        test(value)
        return value

    return AfterValidator(check)


# Text, lists and mappings


def _text(value: str) -> str:
    if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", value):
        raise ValueError("must not hold control characters or invalid Unicode")
    return value.strip()


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error})") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if re.match(r'\s*\[\s*["\]]', value):
        return _json(value)
    # Commas inside brackets belong to a pattern or a selector.
    parts = re.findall(r"(?:\{[^{}]*\}|\([^()]*\)|\[[^\[\]]*\]|[^,])+", value)
    return [part.strip() for part in parts if part.strip()]


def _pairs(value: Any, separator: str, between: str) -> Any:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("{"):
        return _json(value)
    pairs = [part.partition(between) for part in value.split(separator) if part.strip()]
    if not all(found for _, found, _ in pairs):
        raise ValueError(f"must be a JSON object, or name{between}value pairs")
    return {name.strip(): text.strip() for name, _, text in pairs}


def _plain_json(value: dict[str, Any]) -> Any:
    text = json.dumps(value, default=str, allow_nan=False, ensure_ascii=False)
    if re.search(r"[\ud800-\udfff]", text):
        raise ValueError("must not hold invalid Unicode")
    return json.loads(text)


def _headers(headers: dict[str, str]) -> dict[str, str]:
    if not all(map(HEADER_NAME.fullmatch, headers)):
        raise ValueError("holds an invalid header name")
    return {name: _text(value) for name, value in headers.items()}


Split = BeforeValidator(_split)
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
BooleanOrAuto = PlainValidator(
    lambda value: "auto" if fold(value) == "auto" else TypeAdapter(bool).validate_python(value)
)
Text = Annotated[str, AfterValidator(_text)]
Texts = Annotated[list[Text], Split]
Metadata = Annotated[
    dict[str, Any], BeforeValidator(lambda value: _pairs(value, ",", "=")), AfterValidator(_plain_json)
]
Headers = Annotated[
    dict[str, str], BeforeValidator(lambda value: _pairs(value, "\n", ":")), AfterValidator(_headers)
]
BasicAuth = Annotated[Text, must_match("(.*:.*)?", "must be user:password")]


class Form(Section):
    url: Text  # of the page that shows it; it may be relative to the start URL
    fields: dict[str, Annotated[str, BeforeValidator(lambda value: "on" if value is True else value)]]


LoginForm = Annotated[Form, BeforeValidator(lambda value: _json(value) if isinstance(value, str) else value)]


# Paths and names


def expand_home(path: str | Path) -> str:
    """Expand `~`, which no shell has done in a site file or in `-a out=~/crawl`."""
    return os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for a name that is no user's)


LocalPath = Annotated[Path, AfterValidator(lambda path: Path(expand_home(path)))]
Name = Annotated[
    Text,
    must_match(
        r"[\w\[][\w.:=@+ \[\]-]{0,254}",
        "must start with a letter or digit and hold only those, spaces and . _ - : = @ +",
    ),
]
SiteName = Annotated[
    Name,
    must_not_hold(
        r"\.db(-wal|-shm|-journal)?$", "must not end in .db, .db-wal or the like, as the store's files do"
    ),
]
EnvName = Annotated[
    Name,
    must_not_hold(
        r"\.(json|html|db|manifest)$",
        "must not end in .json, .html, .db or .manifest, as the files beside its folder do",
    ),
]
IdPrefix = Annotated[
    Text,
    must_match(
        r"(?!_)[A-Za-z0-9_=-]{1,200}",
        "may hold only letters, digits, -, _ and = (200 at most), and cannot start with _",
    ),
]


# URLs and hosts


def _normalize(url: str) -> str:
    try:
        return urls.normalize(url)
    except ValueError:
        if "@" not in url:
            raise
        # The cause would quote what it took for the host or the port: a part of the login.
        raise ValueError("must be an http(s) URL; percent-encode any user name and password in it") from None


def _start_url(value: str) -> str:
    """A bare domain stays without a scheme: discovery finds out which one answers."""
    if "://" in value or re.match(r"[a-z][a-z0-9+-]*:(?!\d+(/|$))[^@]*$", value, re.IGNORECASE):
        return _normalize(value)
    if value.startswith(("/", ".")):
        raise ValueError("must be a URL or a domain, not a path")
    return _normalize(f"https://{value}").removeprefix("https://")


def _base_url(value: str) -> str:
    _normalize(value)
    if re.search(r"[?#\s\\]", value) or "@" in urlsplit(value).netloc or not urlsplit(value).netloc:
        raise ValueError("must be an absolute http(s) URL with no query, fragment, credentials or spaces")
    return value.rstrip("/")


def _host(entry: str) -> str:
    """Normalise an entry of allowed_hosts, which may also be written as an origin."""
    entry = re.sub(r"^https?://", "", entry, flags=re.IGNORECASE).rstrip("/")
    wildcard = "*." if entry.startswith("*.") else ""
    if re.search(r"[/*@?#]", entry.removeprefix(wildcard)):
        raise ValueError("each entry must be a host, host:port or *.domain")
    port = PORT.search(entry)
    name = urls.hostname(urls.normalize(f"http://{entry.removeprefix(wildcard)}"))
    name = f"[{name.strip('[]')}]" if ":" in name else name
    return f"{wildcard}{name}:{int(port[1])}" if port else wildcard + name


StartUrl = Annotated[Text, AfterValidator(_start_url)]
HttpUrl = Annotated[Text, _passes(_normalize)]
BaseUrl = Annotated[Text, AfterValidator(_base_url)]
Hosts = Annotated[list[Annotated[Text, AfterValidator(_host)]], Split]


# URL patterns, selectors, and the findings to ignore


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


def _check_selector(value: str) -> None:
    from sitecrawl.convert.html import check_selector  # slow to import

    check_selector(value)


def _fields(value: Any) -> Any:
    """As text, they are a JSON object or NAME=SELECTOR pairs. A selector may hold commas of its own."""
    if isinstance(value, str) and not value.lstrip().startswith("{"):
        value = re.sub(r",(?=\s*[\w-]+\s*=)(?![^(\[]*[)\]])", "\n", value)
    return _pairs(value, "\n", "=")


def split_ignored(entry: str) -> tuple[str, str]:
    """An ignored finding is a code, and perhaps a URL pattern after a space. No pattern means all URLs."""
    code, _, pattern = entry.partition(" ")
    return code.removesuffix(":"), pattern.strip()


def _ignored_from_mapping(value: Any) -> Any:
    """A site file may also map each code to its patterns."""
    if not isinstance(value, dict):
        return value
    lists = {code: given if isinstance(given, list) else [given] for code, given in value.items()}
    pairs = [(code, pattern) for code, patterns in lists.items() for pattern in patterns]
    if not all(isinstance(pattern, str) and pattern for _, pattern in pairs):
        raise ValueError('give each code a URL pattern, a list of them, or "*" for all URLs')
    return [f"{code} {pattern}" for code, pattern in pairs]


Patterns = Annotated[list[Annotated[Text, _passes(compile_pattern)]], Split]
Selectors = Annotated[list[Annotated[Text, _passes(_check_selector)]], Split]
Fields = Annotated[dict[str, Text], BeforeValidator(_fields), AfterValidator(check_selectors)]
IgnoredFinding = Annotated[Text, _passes(lambda entry: compile_pattern(split_ignored(entry)[1]))]
IgnoredFindings = Annotated[list[IgnoredFinding], Split, BeforeValidator(_ignored_from_mapping)]
