"""Gathers the options: argument beats environment beats site file beats default.

`sitecrawl.memory` then adds those that the site remembers.
"""

import os
from collections import ChainMap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sitecrawl.config.logins import bind_logins
from sitecrawl.config.options import OPTIONS, SECRETS, Options, Source, site_of
from sitecrawl.config.publication import Publication
from sitecrawl.config.sitefile import Setting, describe, read_site_file, with_variables
from sitecrawl.config.values import expand_home, nearest, suggestion
from sitecrawl.errors import OptionError, UsageError

__all__ = ["OPTIONS", "Options", "Publication", "load_options", "named_in", "site_of"]

PREFIX = "SITECRAWL_"
TYPO_LIKENESS = 0.85  # a variable that is less like any option may be Kubernetes's, or a script's own


def load_options(
    arguments: Mapping[str, Any],
    *,
    defaults: Mapping[str, Any] | None = None,
    environ: Mapping[str, Any] = os.environ,
    unneeded: Collection[str] = (),
) -> Options:
    """Validate everything, or raise a UsageError that names the source, the key and the cause.

    A site file may take the `unneeded` secrets from variables that are not set.
    """
    for name, value in arguments.items():
        # Only code can give a Path, so no flag, spider argument or HTTP request can make us read a file.
        if name not in OPTIONS and not (name in ("sitemap_file", "build") and isinstance(value, Path)):
            raise UsageError(f"unknown option {name}{suggestion(name, OPTIONS)}")
    environment, given, preset = _environment(environ), _settings(arguments), _settings(defaults or {})
    config = (preset | environment | given).get("config")
    from_file, publication = read_site_file(Path(expand_home(config.value))) if config else ({}, None)
    sources = [given, environment, from_file, preset]
    bind_logins(*sources)
    for name in [name for name in SECRETS if name in from_file and name not in given | environment]:
        try:
            from_file[name] = with_variables(from_file[name], environ)
        except UsageError:
            if name not in unneeded:
                raise
            del from_file[name]
    settings = ChainMap(*sources)
    values = {name: setting.value for name, setting in settings.items()}
    origins = {name: Source("default") for name in preset}
    origins |= {name: Source("site file", Path(config.value).name) for name in from_file if config}
    origins |= {name: Source("variable", setting.source) for name, setting in environment.items()}
    origins |= {name: Source("argument") for name in given}
    try:
        options = Options(**values, publication=publication, sources=origins)
    except ValidationError as error:
        key, cause = describe(error)
        part = f"{key[1]}: " if key[0] == "login" and key[1:] else ""
        raise OptionError(settings[key[0]].source, part + cause) from None
    sitemap = publication.seo.sitemap if publication else None
    if sitemap and sitemap.enabled and "enabled" in sitemap.model_fields_set and not options.public_base_url:
        raise UsageError(f"{options.config}: spec.seo.publicBaseURL: required when the sitemap is enabled")
    return options.model_copy(update={"check_links": True}) if options.check_outside_links else options


def named_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The options among Scrapy's settings, which are named like the variables."""
    return {name: setting.value for name, setting in _environment(settings).items()}


def _settings(values: Mapping[str, Any]) -> dict[str, Setting]:
    return {name: Setting(value, name) for name, value in values.items() if value not in (None, "")}


def _environment(environ: Mapping[str, Any]) -> dict[str, Setting]:
    settings = {}
    for variable, value in environ.items():
        if not variable.startswith(PREFIX) or value in (None, ""):
            continue
        name = variable.removeprefix(PREFIX).lower()
        if name in OPTIONS:
            settings[name] = Setting(value, variable)
        elif close := nearest(name, OPTIONS, cutoff=TYPO_LIKENESS):
            raise UsageError(f"unknown variable {variable}; did you mean {PREFIX}{close.upper()}?")
    return settings
