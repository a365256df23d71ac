"""Reads a site file: YAML, JSON, or a .NET appsettings.json."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sitecrawl.config.options import OPTIONS
from sitecrawl.config.parsing import parse_file
from sitecrawl.config.publication import Publication
from sitecrawl.config.values import camel, fold, suggestion
from sitecrawl.errors import UsageError

SUFFIXES = (".yaml", ".yml", ".json")
VARIABLE = re.compile(r"\$(\$)(?=\{)|\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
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


def with_variables(setting: Setting, environ: Mapping[str, str]) -> Setting:
    """Put the environment's values in place of each ${VARIABLE}. `$${` stands for a plain `${`."""

    def value_of(found: re.Match[str]) -> str:
        if value := found[1] or environ.get(found[2]):
            return value
        raise UsageError(f"{setting.source}: the variable {found[2]} is not set")

    def expand(value: Any) -> Any:
        return VARIABLE.sub(value_of, value) if isinstance(value, str) else value

    if isinstance(setting.value, dict):
        return Setting({name: expand(value) for name, value in setting.value.items()}, setting.source)
    return Setting(expand(setting.value), setting.source)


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
    document = _mapping(parse_file(path), f"{path}")
    if any(fold(key).partition(":")[0] == APPSETTINGS[0] for key in document):
        return _options(_appsettings(document, APPSETTINGS), f"{path}: Ingestion:Sitemap:"), None

    top = _known(document, ["apiVersion", "kind", "metadata", "spec"], f"{path}: ")
    sections = ["crawl", "seo", "pages"]
    spec = _mapping(top.get("spec"), f"{path}: spec")
    spec = _known(spec, [*sections, *map(camel, OPTIONS)], f"{path}: spec.")
    crawl = _mapping(spec.pop("crawl", None), f"{path}: spec.crawl")
    declared = {key: spec.pop(key) for key in sections if key in spec}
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
