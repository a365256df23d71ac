"""Turns a YAML or JSON file, as people really save it, into plain values."""

import json
import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from sitecrawl.errors import UsageError
from sitecrawl.text import decode

MAX_BYTES = 20 * 1024 * 1024
# These two match strings as well, in group 1, so that those are kept as they are.
COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[}\]])')
JSON_START = re.compile(r'\s*+(?>(?://[^\n]*|/\*.*?\*/)\s*)*+\{\s*["/}]', re.DOTALL)
# What text copied from a web page or a chat brings along: a code fence, and no-break spaces in the syntax.
FENCE = re.compile(r"\s*+(```\w*+)\s.*(```)\s*+", re.DOTALL)
LINE_START = re.compile(r'^[ \xa0-]*+(?:"?\w++"?:[ \xa0]*+)?', re.MULTILINE)


def parse_file(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the site file {path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise UsageError(f"{path}: a site file may hold at most {MAX_BYTES:,} bytes")
    text = _unpaste(decode(raw))
    if JSON_START.match(text):
        return _parse_json(text, path)

    from sitecrawl.config.yamlfile import parse_yaml  # slow to import

    return parse_yaml(text, path)


def _parse_json(text: str, path: Path) -> Any:
    """With the comments and trailing commas that .NET allows."""
    text = COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
    text = TRAILING_COMMA.sub(lambda match: match[1] or "", text)
    try:
        return json.loads(text, object_pairs_hook=partial(_each_key_once, path))
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path}: nested too deeply, or holds a number that is too long") from None


def _each_key_once(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise UsageError(f"{path}: {key} is given twice")
    return mapping


def _unpaste(text: str) -> str:
    if fenced := FENCE.fullmatch(text):
        text = text[: fenced.start(1)] + text[fenced.end(1) : fenced.start(2)]
    return LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text) if "\xa0" in text else text
