"""Which login, if any, a crawl gets. A login belongs to the site that is named beside it."""

import logging
import re
from urllib.parse import unquote

from sitecrawl import urls
from sitecrawl.config.options import LOGIN
from sitecrawl.config.sitefile import Setting
from sitecrawl.errors import UsageError

logger = logging.getLogger(__name__)

OF_A_CRAWL = (*LOGIN, "webhook_url")  # the secrets that reading a store never needs
IN_A_URL = re.compile(r"^(\s*(?:https?://)?)([^/?#]*)@", re.IGNORECASE)

Settings = dict[str, Setting]


def is_same_site(owner: str, start: str) -> bool:
    """Whether `start` is on `owner`'s host or its www twin, and uses plain http only if `owner` does."""
    ours, theirs = (urls.normal_or_empty(urls.with_scheme(each.strip())) for each in (owner, start))
    drops_tls = theirs.startswith("http:") and not ours.startswith("http:")
    return bool(ours and theirs) and not drops_tls and urls.host(theirs) in urls.twins(urls.host(ours))


def bind_logins(given: Settings, environment: Settings, from_file: Settings, preset: Settings) -> None:
    """Choose the start URL, and take the login out of each source that names another site."""
    if "config" in environment and "config" not in given and "url" not in from_file:
        # Every crawl on the machine reads that file, so its login needs an owner as the environment's does.
        _bind_to_environment(from_file, environment)
    _bind_to_environment(environment, environment)
    with_url = [source for source in (given, from_file, environment, preset) if "url" in source]
    for source in with_url:  # the first has the start URL
        if source is with_url[0] or is_same_site(str(source["url"].value), str(with_url[0]["url"].value)):
            _move_out_of_url(source)
            continue
        source.pop("login_hosts", None)
        for login in filter(None, [source.pop(name, None) for name in LOGIN]):
            logger.info("Not sending %s: %s names another site", login.source, source["url"].source)
    for source in with_url[1:]:
        del source["url"]


def _bind_to_environment(source: Settings, environment: Settings) -> None:
    """Make SITECRAWL_URL the owner of the source's login, if it has one."""
    if not (login := next((source[name] for name in LOGIN if name in source), None)):
        return
    if "url" not in environment:
        raise UsageError(
            f"{login.source} would go to every site that is crawled. "
            "Name the site that it is for: export SITECRAWL_URL=https://HOST"
        )
    source["url"] = environment["url"]


def _move_out_of_url(source: Settings) -> None:
    """A login in the start URL is a secret, so it becomes that source's http_auth."""
    url = source["url"]
    if isinstance(url.value, str) and (found := IN_A_URL.match(url.value)):
        user, _, password = found[2].partition(":")
        source["url"] = Setting(IN_A_URL.sub(r"\1", url.value), url.source)
        source.setdefault("http_auth", Setting(f"{unquote(user)}:{unquote(password)}", url.source))
