"""A worker's own secrets, and which runs get them."""

from collections.abc import Sequence
from typing import Any

from sitecrawl.config import Options
from sitecrawl.config.logins import is_same_site
from sitecrawl.config.options import LOGIN

FOR_ANY_RUN = ("browser_path", "webhook_url")
KEYS = {"azure_search_key": "azure_search_endpoint", "embeddings_key": "embeddings_url"}


class Keyring:
    """`own` comes from the worker's flags and environment; each of `sites` adds a site file to those."""

    def __init__(self, own: Options, sites: Sequence[Options] = ()) -> None:
        self.own = own
        self._sites = [site for site in (*sites, own) if site.url]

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
        secrets |= {"store": self.own.store, "broker": self.own.broker, "login_hosts": source.login_hosts}
        if False in (self.own.allow_private_hosts, source.allow_private_hosts):
            secrets["allow_private_hosts"] = False
        return run.model_copy(update=secrets)

    def _site_of(self, run: Options) -> Options | None:
        covering = [site for site in self._sites if is_same_site(site.url or "", run.url or "")]
        return min(covering, key=lambda site: site.url != run.url, default=None)


def _may_go(named: str | None, asked: str | None) -> bool:
    """Whether a key may go to the service that a run asks for: not if the worker names another."""
    return not named or named.rstrip("/").lower() == (asked or "").rstrip("/").lower()
