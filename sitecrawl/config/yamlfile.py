"""YAML as site files use it: JSON's types, anchors and merges, and no key twice.

The values are made straight from the parser's events. PyYAML's loaders are several times as slow on a
long list of pages, and deep nesting crashes the one that is written in C.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sitecrawl.errors import UsageError

# Fewer than YAML 1.1's, so that `tags: [no, 1.10, 2026-01-01]` stays text as written.
WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
DECIMAL = re.compile(r"-?[0-9]+\.(?:0|[0-9]*[1-9])")
INDICATORS = tuple("*!&@%`")


def parse_yaml(text: str, path: Path) -> Any:
    try:
        return _Reader(text).document()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: not valid YAML: {_cause(error, text)}") from None
    except (yaml.YAMLError, RecursionError):
        raise UsageError(f"{path}: not a YAML or JSON text file") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self._events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, Any] = {}

    def document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event)) is not None:
                if document is not None:
                    raise _fault("a site file holds one document", event)
                document = value
        return document

    def _value(self, event: Any) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault("no such anchor", event)
            return self._anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _fault("tags are not supported", event)
        if isinstance(event, yaml.ScalarEvent):
            value = _plain(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(inner) for inner in self._members()]
        else:
            value = self._mapping()
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._members():
            if not isinstance(key, yaml.ScalarEvent):
                raise _fault("a key must be text", key)
            if key.value in mapping:
                raise _fault(f"{key.value} is given twice", key)
            value = mapping[key.value] = self._value(next(self._events))
            if key.value == "<<" and not all(isinstance(each, dict) for each in _listed(value)):
                raise _fault("only mappings can be merged", key)
        for merged in _listed(mapping.pop("<<", [])):
            mapping = merged | mapping
        return mapping

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def _plain(text: str) -> Any:
    if INTEGER.fullmatch(text):
        return int(text)
    return float(text) if DECIMAL.fullmatch(text) else WORDS.get(text, text)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _fault(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _cause(error: yaml.MarkedYAMLError, text: str) -> str:
    found = [text[mark.index : mark.index + 1] for mark in (error.context_mark, error.problem_mark) if mark]
    if "\t" in found:
        return "indent with spaces, not tabs"
    if sign := next((each for each in found if each in INDICATORS), None):
        return f"put quotes around a value that starts with {sign}"
    return str(error.problem)
