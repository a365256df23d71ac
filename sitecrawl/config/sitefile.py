"""Reads a site file: YAML, JSON, or a .NET appsettings.json."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from sitecrawl.config.options import OPTIONS
from sitecrawl.config.publication import Publication
from sitecrawl.config.values import camel, fold, suggestion
from sitecrawl.errors import UsageError
from sitecrawl.text import decode

SUFFIXES = (".yaml", ".yml", ".json")
VARIABLE = re.compile(r"\$(\$)(?=\{)|\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
APPSETTINGS = ["ingestion", "sitemap"]
MAX_BYTES = 20 * 1024 * 1024

# These two match strings as well, in group 1, so that those are kept as they are.
COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[}\]])')
JSON_START = re.compile(r'\s*+(?>(?://[^\n]*|/\*.*?\*/)\s*)*+\{\s*["/}]', re.DOTALL)
# What text copied from a web page or a chat brings along: a code fence, and no-break spaces in the syntax.
FENCE = re.compile(r"\s*+(```\w*+)\s.*(```)\s*+", re.DOTALL)
LINE_START = re.compile(r'^[ \xa0-]*+(?:"?\w++"?:[ \xa0]*+)?', re.MULTILINE)

# YAML's own rules would turn the tags 1.10, 007 and 2026-01-01 into something else. Only these are not text.
YAML_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
DECIMAL = re.compile(r"-?[0-9]+\.(?:0|[0-9]*[1-9])")
YAML_INDICATORS = tuple("*!&@%`")
INDENT_OR_TAB = re.compile(r"^([ \t]++)|\t", re.MULTILINE)


class Setting(NamedTuple):
    """An option's value, and where it was given, for error messages."""

    value: Any
    source: str


def site_files(path: Path) -> list[Path]:
    """The file itself, or those directly in a folder, by name."""
    if not path.is_dir():
        return [path]
    named = (each for each in path.iterdir() if each.suffix.lower() in SUFFIXES)
    if files := sorted(each for each in named if not each.name.startswith(".") and not each.is_dir()):
        return files
    raise UsageError(f"{path} holds no site files ({', '.join(SUFFIXES)})")


def read_site_file(path: Path) -> tuple[dict[str, Setting], Publication | None]:
    """Return the file's options, and its publication settings if it describes a site."""
    document = _mapping(_parse(path), f"{path}")
    if any(fold(key).partition(":")[0] == APPSETTINGS[0] for key in document):
        return _options(_appsettings(document, APPSETTINGS), f"{path}: Ingestion:Sitemap:"), None

    top = _known(document, ["apiVersion", "kind", "metadata", "spec"], f"{path}: ")
    spec = _mapping(top.get("spec"), f"{path}: spec")
    spec = _known(spec, ["crawl", "seo", "pages", *map(camel, OPTIONS)], f"{path}: spec.")
    crawl = _mapping(spec.pop("crawl", None), f"{path}: spec.crawl")
    declared = {key: spec.pop(key) for key in ("seo", "pages") if key in spec}
    outer, inner = _options(spec, f"{path}: spec."), _options(crawl, f"{path}: spec.crawl.")
    if repeated := sorted(outer.keys() & inner.keys()):
        raise UsageError(f"{inner[repeated[0]].source}: given twice")
    settings = outer | inner
    metadata = _mapping(top.get("metadata"), f"{path}: metadata")
    name = _known(metadata, ["name", "labels", "annotations"], f"{path}: metadata.").get("name")
    if name is not None:
        name = unicodedata.normalize("NFC", name) if isinstance(name, str) else name
        settings["site"] = Setting(name, f"{path}: metadata.name")
    if not (declared or "site" in settings or "url" in settings):
        return settings, None
    if "public_base_url" in settings:  # it counts as declared, even if it stands among the options
        seo = _mapping(declared.get("seo"), f"{path}: spec.seo")
        declared["seo"] = {"public_base_url": settings["public_base_url"].value} | seo
    try:
        publication = Publication.model_validate(declared)
    except ValidationError as error:
        key, cause = describe(error)
        raise UsageError(f"{path}: spec.{'.'.join(map(camel, key))}: {cause}") from None
    if base := publication.seo.public_base_url:
        settings["public_base_url"] = Setting(base, f"{path}: spec.seo.publicBaseURL")
    return settings, publication


def with_variables(setting: Setting, environ: Mapping[str, str]) -> Setting:
    """Put the environment's values in place of each ${VARIABLE}. `$${` stands for a plain `${`."""

    def value_of(found: re.Match[str]) -> str:
        if value := found[1] or environ.get(found[2]):
            return value
        raise UsageError(f"{setting.source}: the variable {found[2]} is not set")

    def expand(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: expand(each) for name, each in value.items()}
        return VARIABLE.sub(value_of, value) if isinstance(value, str) else value

    return Setting(expand(setting.value), setting.source)


def describe(error: ValidationError) -> tuple[list[str], str]:
    """Return the key and the cause of the first fault, without quoting the value: it may be a secret."""
    fault = error.errors()[0]
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    cause = re.sub(r"a valid dictionary.*", "a mapping of keys to values", cause)
    return [str(part) for part in fault["loc"]], cause


# Sections and their keys


def _mapping(value: Any, where: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise UsageError(f"{where}: should be a mapping of keys to values")
    return value or {}


def _known(section: dict[str, Any], keys: list[str], where: str) -> dict[str, Any]:
    """Return the section with its keys spelt as in `keys`."""
    spellings = {fold(key): key for key in keys}
    known = {}
    for key, value in section.items():
        if fold(key) not in spellings:
            misplaced = fold(key) in map(fold, OPTIONS)
            hint = "; options go under spec.crawl" if misplaced else suggestion(key, keys)
            raise UsageError(f"{where}{key}: unknown key{hint}")
        if spellings[fold(key)] in known:
            raise UsageError(f"{where}{key}: given twice")
        known[spellings[fold(key)]] = value
    return known


def _options(section: dict[str, Any], where: str) -> dict[str, Setting]:
    names = {camel(name): name for name in OPTIONS}
    given = _known(section, list(names), where)
    if "config" in given:
        raise UsageError(f"{where}config: one site file cannot name another")
    return {
        names[key]: Setting(value, where + key) for key, value in given.items() if value not in (None, "")
    }


def _appsettings(section: dict[str, Any], path: list[str]) -> dict[str, Any]:
    """Gather what lies under a path, whose steps .NET lets one nest or join with colons."""
    if not path:
        return section
    found: dict[str, Any] = {}
    for key, value in section.items():
        step, _, rest = key.partition(":")
        inner = {rest: value} if rest else value
        if fold(step) == path[0] and isinstance(inner, dict):
            found |= _appsettings(inner, path[1:])
    return found


# From the file, as people really save it, to plain values


def _parse(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the site file {path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise UsageError(f"{path}: a site file may hold at most {MAX_BYTES:,} bytes")
    text = _unpaste(decode(raw))
    return _parse_json(text, path) if JSON_START.match(text) else _parse_yaml(text, path)


def _unpaste(text: str) -> str:
    if fenced := FENCE.fullmatch(text):
        text = text[: fenced.start(1)] + text[fenced.end(1) : fenced.start(2)]
    return LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text) if "\xa0" in text else text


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


def _parse_yaml(text: str, path: Path) -> Any:
    from ruamel.yaml import YAML  # slow to import, and most commands read no site file
    from ruamel.yaml.error import MarkedYAMLError

    yaml = YAML(typ="safe", pure=True)  # the parser in C crashes on deep nesting, and refuses [https://a/?b]
    yaml.Constructor = _yaml_constructor()
    yaml.composer.warn_double_anchors = False
    text = INDENT_OR_TAB.sub(lambda found: found[1] or " ", text)  # YAML allows these tabs, and ruamel none
    try:
        documents = [document for document in yaml.load_all(text) if document is not None]
    except Exception as error:  # ruamel also raises RecursionError, OverflowError and others for bad input
        if not isinstance(error, MarkedYAMLError):
            raise UsageError(f"{path}: not a YAML or JSON text file") from None
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: not valid YAML: {_yaml_cause(error, text)}") from None
    return documents[0] if documents else None


@cache
def _yaml_constructor() -> type:
    """ruamel's safe constructor, narrowed to JSON's types and to one document."""
    from ruamel.yaml.constructor import ConstructorError, SafeConstructor
    from ruamel.yaml.nodes import ScalarNode

    def fault(problem: str, node: Any) -> ConstructorError:
        return ConstructorError(problem=problem, problem_mark=node.start_mark)

    class Constructor(SafeConstructor):
        has_document = False

        def construct_document(self, node: Any) -> Any:
            document = super().construct_document(node)
            if document is not None and self.has_document:
                raise fault("a site file holds one document", node)
            self.has_document |= document is not None
            return document

        def flatten_mapping(self, node: Any) -> None:
            """ruamel's own check for a repeated key skips merges, and quotes values, which may be secrets."""
            seen = set()
            for key, _ in node.value if node.merge is None else ():  # an anchored mapping comes here again
                if not isinstance(key, ScalarNode):
                    raise fault("a key must be text", key)
                if key.value in seen:
                    raise fault(f"{key.value} is given twice", key)
                seen.add(key.value)
                if key.value != "<<":
                    key.tag = "tag:yaml.org,2002:str"
            super().flatten_mapping(node)

    for kind in ("int", "float", "timestamp", "bool", "null", "value", "merge"):
        Constructor.add_constructor(f"tag:yaml.org,2002:{kind}", _yaml_scalar)
    for kind in ("binary", "set", "omap", "pairs"):
        Constructor.add_constructor(f"tag:yaml.org,2002:{kind}", Constructor.construct_undefined)
    return Constructor


def _yaml_scalar(constructor: Any, node: Any) -> Any:
    text = constructor.construct_scalar(node)
    if INTEGER.fullmatch(text):
        return int(text)
    return float(text) if DECIMAL.fullmatch(text) else YAML_WORDS.get(text, text)


def _yaml_cause(error: Any, text: str) -> str:
    found = [text[mark.index : mark.index + 1] for mark in (error.context_mark, error.problem_mark) if mark]
    if "\t" in found:
        return "indent with spaces, not tabs"
    if sign := next((each for each in found if each in YAML_INDICATORS), None):
        return f"put quotes around a value that starts with {sign}"
    return str(error.problem)
