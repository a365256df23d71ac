"""A login belongs to the site that is named beside it."""

import os
import re
from collections.abc import Mapping
from urllib.parse import unquote

from sitecrawl import urls
from sitecrawl.config.options import Options
from sitecrawl.config.sitefile import Setting

LOGIN = ("http_auth", "http_headers")
OF_A_CRAWL = (*LOGIN, "webhook_url")  # the secrets that reading a store never needs
IN_A_URL = re.compile(r"^(\s*(?:https?://)?)([^/?#]*)@", re.IGNORECASE)

Source = dict[str, Setting]


def is_same_site(owner: str, start: str) -> bool:
    """Whether `start` is on `owner`'s host or its www twin, with no step down from https."""
    ours, theirs = (urls.normal_or_empty(urls.with_scheme(each.strip())) for each in (owner, start))
    keeps_tls = _is_https(start) or not _is_https(owner)
    return bool(ours and theirs) and keeps_tls and urls.host(theirs) in urls.twins(urls.host(ours))


def bind_logins(given: Source, environment: Source, from_file: Source, preset: Source) -> None:
    """Take each login out of the sources that name another site than the one to be crawled."""
    with_url = [source for source in (given, environment, from_file, preset) if "url" in source]
    if not with_url:
        return
    start = str(with_url[0]["url"].value)
    for source in with_url:
        if source is with_url[0] or is_same_site(str(source["url"].value), start):
            _move_out_of_url(source)
        # An argument may point a site file at another copy of its site, such as a staging server.
        elif source is environment or (source is from_file and "url" not in given):
            for name in LOGIN:
                source.pop(name, None)
    if "url" in environment and any(name in environment and name not in given for name in LOGIN):
        environment["login_hosts"] = environment.get("allowed_hosts", Setting([], "allowed_hosts"))


def unbound_variables(environ: Mapping[str, str] = os.environ) -> list[str]:
    """The variables whose login would go to whichever site is crawled."""
    return [] if environ.get("SITECRAWL_URL") else _login_variables(environ)


def login_warning(options: Options, *, shared_machine: bool, environ: Mapping[str, str] = os.environ) -> str:
    """What to say about the environment's login before a crawl, if anything."""
    if shared_machine and (unbound := unbound_variables(environ)):
        return (
            f"every site that is crawled here gets {' and '.join(unbound)}: "
            "name the one that may with SITECRAWL_URL, or use ${VARIABLE} in its site file"
        )
    variables, owner = _login_variables(environ), environ.get("SITECRAWL_URL")
    has_login = options.http_auth or options.http_headers
    if variables and owner and not has_login and not is_same_site(owner, options.url or ""):
        return f"not sending {' and '.join(variables)}: SITECRAWL_URL names another site, or needs https://"
    return ""


def _login_variables(environ: Mapping[str, str]) -> list[str]:
    return [variable for name in LOGIN if environ.get(variable := f"SITECRAWL_{name.upper()}")]


def _is_https(address: str) -> bool:
    return address.strip().lower().startswith("https://")


def _move_out_of_url(source: Source) -> None:
    """A login in the start URL is a secret, so it becomes that source's http_auth."""
    url = source["url"]
    if isinstance(url.value, str) and (found := IN_A_URL.match(url.value)):
        user, _, password = found[2].partition(":")
        source["url"] = Setting(IN_A_URL.sub(r"\1", url.value), url.source)
        source.setdefault("http_auth", Setting(f"{unquote(user)}:{unquote(password)}", url.source))
