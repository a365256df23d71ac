"""Gathers the options: argument beats environment beats site file beats default."""

import os
import re
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from sitecrawl.config.options import OPTIONS, Options, site_of
from sitecrawl.config.publication import Publication
from sitecrawl.config.sitefile import Setting, describe, read_site_file
from sitecrawl.config.values import expand_home, nearest, suggestion
from sitecrawl.errors import UsageError

__all__ = ["OPTIONS", "Options", "Publication", "load_options", "site_of"]

PREFIX = "SITECRAWL_"
CREDENTIALS = re.compile(r"^(\s*(?:https?://)?)([^/?#]*)@", re.IGNORECASE)


def load_options(
    arguments: Mapping[str, Any],
    *,
    defaults: Mapping[str, Any] | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Options:
    """Validate everything, or raise a UsageError that names the source, the key and the cause."""
    for name in arguments:
        if name not in OPTIONS:
            raise UsageError(f"unknown option {name}{suggestion(name, OPTIONS)}")
    environment, given, preset = _environment(environ), _settings(arguments), _settings(defaults or {})
    config = (preset | environment | given).get("config")
    from_file, publication = read_site_file(Path(expand_home(config.value))) if config else ({}, None)
    sources = [given, environment, from_file, preset]
    if source := next((each for each in sources if "url" in each), None):
        _move_login(source)
    settings = ChainMap(*sources)
    values = {name: setting.value for name, setting in settings.items()}
    try:
        options = Options(**values, publication=publication)
    except ValidationError as error:
        key, cause = describe(error)
        raise UsageError(f"{settings[key[0]].source}: {cause}") from None
    sitemap = publication.seo.sitemap if publication else None
    if sitemap and sitemap.enabled and "enabled" in sitemap.model_fields_set and not options.public_base_url:
        raise UsageError(f"{options.config}: spec.seo.publicBaseURL: required when the sitemap is enabled")
    return options


def _move_login(source: dict[str, Setting]) -> None:
    """A login in the start URL is a secret, so it becomes that source's http_auth."""
    url = source["url"]
    if isinstance(url.value, str) and (found := CREDENTIALS.match(url.value)):
        user, _, password = found[2].partition(":")
        source["url"] = Setting(CREDENTIALS.sub(r"\1", url.value), url.source)
        source.setdefault("http_auth", Setting(f"{unquote(user)}:{unquote(password)}", url.source))


def _settings(values: Mapping[str, Any]) -> dict[str, Setting]:
    return {name: Setting(value, name) for name, value in values.items() if value not in (None, "")}


def _environment(environ: Mapping[str, str]) -> dict[str, Setting]:
    settings = {}
    for variable, value in environ.items():
        if not variable.startswith(PREFIX) or not value:
            continue
        name = variable.removeprefix(PREFIX).lower()
        if name in OPTIONS:
            settings[name] = Setting(value, variable)
        elif close := nearest(name, OPTIONS, cutoff=0.85):  # others may be Kubernetes's or a script's own
            raise UsageError(f"unknown variable {variable}; did you mean {PREFIX}{close.upper()}?")
    return settings
