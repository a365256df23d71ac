"""A worker's own secrets, and which runs get them."""

from collections.abc import Sequence
from typing import Any

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.config.logins import LOGIN, is_same_site
from sitecrawl.errors import UsageError

FOR_ANY_RUN = ("browser_path", "webhook_url")
KEYS = {"azure_search_key": "azure_search_endpoint", "embeddings_key": "embeddings_url"}


class Keyring:
    """`own` comes from the worker's flags and environment; each of `sites` adds a site file to those."""

    def __init__(self, own: Options, sites: Sequence[Options] = ()) -> None:
        self.own = own
        self._sites = [site for site in (*sites, own) if site.url]
        if (own.http_auth or own.http_headers) and len({_host(site.url or "") for site in self._sites}) != 1:
            raise UsageError(
                "a worker's http_auth and http_headers must belong to one site: name it with SITECRAWL_URL, "
                "or move them into the site files given to --config"
            )

    def complete(self, submitted: dict[str, Any]) -> Options:
        """The submitted options, with the secrets that are meant for that run."""
        run = Options.model_validate(submitted)
        site = self._site_of(run)
        source = site or self.own
        names = [*FOR_ANY_RUN, *(LOGIN if site else ())]
        if not run.azure_search_endpoint:  # a run keeps one index in step
            names.append("search_url")
        names += [key for key, place in KEYS.items() if _may_go(getattr(source, place), getattr(run, place))]
        secrets = {name: getattr(source, name) for name in names}
        return run.model_copy(update=secrets | {"store": self.own.store, "broker": self.own.broker})

    def _site_of(self, run: Options) -> Options | None:
        covering = [site for site in self._sites if _covers(site, run)]
        return min(covering, key=lambda site: site.url != run.url, default=None)


def _covers(site: Options, run: Options) -> bool:
    """Whether the run would send a login only where a crawl of the site would."""
    hosts = {*urls.twins(_host(site.url or "")), *site.allowed_hosts}
    return is_same_site(site.url or "", run.url or "") and set(run.allowed_hosts) <= hosts


def _host(address: str) -> str:
    return urls.host(urls.with_scheme(address))


def _may_go(named: str | None, asked: str | None) -> bool:
    """A worker that names a service keeps its key for that one."""
    return not named or named.rstrip("/").lower() == (asked or "").rstrip("/").lower()
