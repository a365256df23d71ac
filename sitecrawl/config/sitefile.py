"""Reads a site file: YAML, JSON, or a .NET appsettings.json."""

import codecs
import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sitecrawl.config.options import OPTIONS
from sitecrawl.config.publication import Publication
from sitecrawl.config.values import camel, fold, suggestion
from sitecrawl.errors import UsageError

MAX_BYTES = 20 * 1024 * 1024
JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[}\]])')
# Fewer than YAML 1.1's, so that `tags: [no, 1.10, 2026-01-01]` stays text as written.
PLAIN_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9]\d{0,17}",
    "float": r"-?\d+\.(?:0|\d*[1-9])",
    "merge": "<<",
}
JSON_START = re.compile(r'\s*+(?>(?://[^\n]*|/\*.*?\*/)\s*)*+\{\s*["/}]', re.DOTALL)
# What text copied from a web page or a chat brings along: a code fence, and no-break spaces in the syntax.
FENCE = re.compile(r"\s*+(```\w*+)\s.*(```)\s*+", re.DOTALL)
LINE_START = re.compile(r'^[ \xa0-]*+(?:"?\w++"?:[ \xa0]*+)?', re.MULTILINE)
APPSETTINGS = ["ingestion", "sitemap"]


@dataclass(frozen=True)
class Setting:
    """An option's value, and where it was given, for error messages."""

    value: Any
    source: str


def describe(error: ValidationError) -> tuple[list[str], str]:
    """Return the key and the cause of the first fault, without quoting the value: it may be a secret."""
    fault = error.errors()[0]
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    cause = re.sub(r"a valid dictionary.*", "a mapping of keys to values", cause)
    return [str(part) for part in fault["loc"]], cause


def read_site_file(path: Path) -> tuple[dict[str, Setting], Publication | None]:
    """Return the file's options, and its publication settings if it describes a site."""
    document = _mapping(_parse(path), f"{path}")
    if any(fold(key).partition(":")[0] == APPSETTINGS[0] for key in document):
        return _options(_appsettings(document, APPSETTINGS), f"{path}: Ingestion:Sitemap:"), None

    top = _known(document, ["apiVersion", "kind", "metadata", "spec"], f"{path}: ")
    sections = ["crawl", "seo", "pages"]
    spec = _known(
        _mapping(top.get("spec"), f"{path}: spec"), [*sections, *map(camel, OPTIONS)], f"{path}: spec."
    )
    crawl = _mapping(spec.pop("crawl", None), f"{path}: spec.crawl")
    declared = {key: spec.pop(key) for key in sections if key in spec}
    settings = _options(spec, f"{path}: spec.") | _options(crawl, f"{path}: spec.crawl.")
    metadata = _mapping(top.get("metadata"), f"{path}: metadata")
    if (
        name := _known(metadata, ["name", "labels", "annotations"], f"{path}: metadata.").get("name")
    ) is not None:
        name = unicodedata.normalize("NFC", name) if isinstance(name, str) else name
        settings["site"] = Setting(name, f"{path}: metadata.name")
    if not (declared or "site" in settings or "url" in settings):
        return settings, None
    if "public_base_url" in settings:  # given among the options, it is saved with the rest all the same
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


def _parse(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the site file {path}: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise UsageError(f"{path}: a site file may hold at most {MAX_BYTES:,} bytes")
    text = _unpaste(_decode(raw))
    if JSON_START.match(text):
        # .NET allows comments and trailing commas.
        text = JSON_EXTRAS.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
        try:
            return json.loads(TRAILING_COMMA.sub(lambda match: match[1] or "", text))
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise UsageError(f"{path}: nested too deeply, or holds a number that is too long") from None
    return _parse_yaml(text, path)


def _unpaste(text: str) -> str:
    if fenced := FENCE.fullmatch(text):
        text = text[: fenced.start(1)] + text[fenced.end(1) : fenced.start(2)]
    return LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text) if "\xa0" in text else text


def _decode(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16", "replace")
    if b"\0" in raw[:2]:
        return raw.decode("utf-16-be" if raw[0] == 0 else "utf-16-le", "replace")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")


def _parse_yaml(text: str, path: Path) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            seen = set()
            for key, _ in node.value:  # YAML would keep the last one without a word
                if str(key.value) in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(str(key.value))
            return super().construct_mapping(node, deep)

    Loader.yaml_implicit_resolvers = {}
    for kind, pattern in PLAIN_SCALARS.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(f"(?:{pattern})$"), None)
    try:
        return yaml.load(text, Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise UsageError(f"{path}{line}: not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise UsageError(f"{path}: not a YAML or JSON text file") from None


def _mapping(value: Any, where: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise UsageError(f"{where}: should be a mapping of keys to values")
    return value or {}


def _known(section: dict[str, Any], keys: list[str], where: str) -> dict[str, Any]:
    """Return the section with its keys spelt as in `keys`."""
    spellings = {fold(key): key for key in keys}
    for key in section:
        if fold(key) not in spellings:
            misplaced = fold(key) in map(fold, OPTIONS)
            hint = "; options go under spec.crawl" if misplaced else suggestion(str(key), keys)
            raise UsageError(f"{where}{key}: unknown key{hint}")
    return {spellings[fold(key)]: value for key, value in section.items()}


def _options(section: dict[str, Any], where: str) -> dict[str, Setting]:
    names = {camel(name): name for name in OPTIONS}
    given = _known(section, list(names), where)
    return {names[key]: Setting(value, where + key) for key, value in given.items() if value is not None}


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
