"""Gathers the options: argument beats environment beats site file beats default."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from sitecrawl.config.options import OPTIONS, Options, site_of
from sitecrawl.config.publication import Publication
from sitecrawl.config.sitefile import Setting, describe, read_site_file
from sitecrawl.config.values import nearest, suggestion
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
    given = _environment(environ) | _settings(arguments)
    from_file, publication = read_site_file(Path(given["config"].value)) if "config" in given else ({}, None)
    settings = _settings(defaults or {}) | from_file | given
    values = {name: setting.value for name, setting in settings.items()}
    if isinstance(url := values.get("url"), str) and (found := CREDENTIALS.match(url)):
        user, _, password = found[2].partition(":")
        values["url"] = CREDENTIALS.sub(r"\1", url)
        values.setdefault("http_auth", f"{unquote(user)}:{unquote(password)}")
    try:
        options = Options(**values, publication=publication)
    except ValidationError as error:
        key, cause = describe(error)
        raise UsageError(f"{settings[key[0]].source}: {cause}") from None
    sitemap = publication.seo.sitemap if publication else None
    if sitemap and sitemap.enabled and "enabled" in sitemap.model_fields_set and not options.public_base_url:
        raise UsageError(f"{options.config}: spec.seo.publicBaseURL: required when the sitemap is enabled")
    return options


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
