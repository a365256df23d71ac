"""A built folder, which answers as a static host would."""

import logging
import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote

from sitecrawl import urls
from sitecrawl.errors import FetchError
from sitecrawl.outcomes import Reason
from sitecrawl.text import decode

logger = logging.getLogger(__name__)

INDEX_FILES = ("index.html", "index.htm")
REDIRECTS_FILE = "_redirects"
# A line of that file, as Netlify and Cloudflare read it: from, query parameters, to, status and conditions.
RULE = re.compile(
    r"((?:/|https?://)\S*)((?:\s+[^\s/=]+=\S*)*)\s+(\S+)(?:\s+(\d{3})(!)?)?(\s+[^\s#].*?)?(?:\s+#.*)?"
)
PLACEHOLDER = re.compile(r":([A-Za-z]\w*)")
TYPES = mimetypes.MimeTypes()  # Python's own table, and not this machine's
TYPES.add_type("text/markdown", ".md")


class Served(NamedTuple):
    status: int
    file: Path | None = None
    location: str = ""

    @property
    def content_type(self) -> str:
        if not (self.file and self.file.suffix):
            return ""
        kind, compression = TYPES.guess_type(self.file.name, strict=False)
        return kind if kind and not compression else "application/octet-stream"


class Rule(NamedTuple):
    pattern: re.Pattern[str]  # of a decoded path
    query: dict[str, str]
    target: str
    status: int
    is_forced: bool  # it applies even where there is a file


class Build:
    def __init__(self, root: Path, base: str) -> None:
        self._root = root.resolve()
        self._base = urls.normalize(f"{base}/")
        self._rules = list(self._read_rules())

    def serve(self, url: str) -> Served:
        """Raises a FetchError for a URL of the host that the folder cannot speak for."""
        if urls.origin(url) != urls.origin(self._base):  # the www or http twin
            return Served(301, location=urls.origin(self._base) + urls.path(url))
        address, mark, query = url.partition("#")[0].partition("?")
        served = self._at(address, mark + query)
        for rule in self._rules:
            if (rule.is_forced or served.status == 404) and (target := _applied(rule, address, query)):
                with suppress(ValueError):  # such as mailto:, which a host would send as it is
                    target = urls.resolve(url, target)
                if rule.status == 200:
                    return self._at(target.partition("?")[0], "")
                return Served(rule.status, location=target)
        return served

    def pages(self) -> Iterator[list[str]]:
        """The URLs of each HTML file, the usual one first."""
        for folder, folders, files in os.walk(self._root):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(name for name in files if name.endswith((".html", ".htm"))):
                path = Path(folder, name).relative_to(self._root).as_posix()
                url = urls.normalize(self._base + quote(os.fsencode(path), safe="/!$&'()*+,;=:@"))
                if name in INDEX_FILES:
                    yield [url.removesuffix(name), url]
                else:
                    yield [url, url.removesuffix(".html")]

    def _at(self, address: str, query: str) -> Served:
        if not f"{address}/".startswith(self._base):
            raise FetchError(Reason.HOST, f"{address} is not below public_base_url")
        path = unquote(address[len(self._base) :], errors="surrogateescape")
        if address.endswith("/"):
            names = [path + name for name in INDEX_FILES]
        else:
            names = [path, f"{path}.html"] if path != REDIRECTS_FILE else []
        if file := next(filter(None, map(self._file, names)), None):
            return Served(200, file)
        is_folder = not address.endswith("/") and any(self._file(f"{path}/{name}") for name in INDEX_FILES)
        return Served(301, location=f"{address}/{query}") if is_folder else Served(404)

    def _file(self, path: str) -> Path | None:
        file = self._root.joinpath(*path.split("/"))
        if ".." in file.parts or not os.path.isfile(file):  # noqa: PTH113 (Path raises for a long name)
            return None
        if not file.resolve().is_relative_to(self._root):
            raise FetchError(Reason.HOST, f"{path} is a link to a file outside the folder")
        return file

    def _read_rules(self) -> Iterator[Rule]:
        file = self._root / REDIRECTS_FILE
        lines = decode(file.read_bytes()).splitlines() if file.is_file() else []
        for number, line in enumerate(map(str.strip, lines), 1):
            if found := RULE.fullmatch(line):
                source, query, target, status, force, conditions = found.groups()
                # A rule with conditions is for some countries or roles only.
                if not conditions and (path := self._own_path(source)):
                    wanted = dict(parse_qsl("&".join(query.split()), keep_blank_values=True))
                    yield Rule(_pattern(path), wanted, target, int(status or 301), bool(force))
            elif line and not line.startswith("#"):
                logger.warning("%s, line %d: not a rule of the form /old /new 301", file, number)

    def _own_path(self, source: str) -> str:
        """The path that a rule is for, or "" if it names another host, or a pattern of hosts."""
        try:
            url = urls.resolve(self._base, source)
        except ValueError:
            return ""
        return urls.path(url) if urls.origin(url) == urls.origin(self._base) else ""


def _pattern(path: str) -> re.Pattern[str]:
    """A final * matches the rest and :name one segment. A final slash makes no difference."""
    names: set[str] = set()
    parts = []
    for segment in path.removesuffix("*").rstrip("/").split("/"):
        found = PLACEHOLDER.fullmatch(segment)
        if found and found[1] not in {*names, "splat"}:
            names.add(found[1])
            parts.append(f"(?P<{found[1]}>[^/]+)")
        else:
            parts.append(re.escape(unquote(segment)))
    rest = "(?:/(?P<splat>.*))?" if path.endswith("/*") else "(?P<splat>.*)" if path.endswith("*") else "/?"
    return re.compile("/".join(parts) + rest)


def _applied(rule: Rule, address: str, query: str) -> str:
    """Where the rule leads, or "" if it does not match."""
    if not (found := rule.pattern.fullmatch(unquote(urls.path(address)))):
        return ""
    values, given = found.groupdict(""), dict(parse_qsl(query, keep_blank_values=True))
    for name, wanted in rule.query.items():
        if name not in given or not (wanted.startswith(":") or wanted == given[name]):
            return ""
        values[wanted.removeprefix(":")] = given[name]
    return PLACEHOLDER.sub(lambda each: quote(values[each[1]]) if each[1] in values else each[0], rule.target)
