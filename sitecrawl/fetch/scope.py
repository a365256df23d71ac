"""Which URLs a crawl may request."""

from collections.abc import Sequence
from typing import Self

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.config.values import PORT, url_matcher
from sitecrawl.outcomes import Reason
from sitecrawl.store.plan import Plan


def _with_port(origin: str) -> str:
    scheme, _, host = origin.partition("://")
    return host if PORT.search(host) else f"{host}:{443 if scheme == 'https' else 80}"


class Scope:
    """The hosts and patterns of one crawl. Discovery adds the hosts and the folder of the start URL."""

    def __init__(
        self, allowed_hosts: Sequence[str] = (), include: Sequence[str] = (), exclude: Sequence[str] = ()
    ) -> None:
        self.start_hosts: list[str] = []
        self.folder = ""
        self._allowed_hosts = allowed_hosts
        self._includes = url_matcher(include) if include else None
        self._excludes = url_matcher(exclude) if exclude else None

    @classmethod
    def of(cls, options: Options, plan: Plan) -> Self:
        """The scope of a run, as far as its discovery has come."""
        scope = cls(options.allowed_hosts, options.include, options.exclude)
        scope.start_hosts, scope.folder = plan.start_hosts, plan.folder
        return scope

    def start_at(self, url: str) -> None:
        self.start_hosts += [host for host in urls.twins(urls.host(url)) if host not in self.start_hosts]

    def names(self, url: str) -> bool:
        """Whether an entry of allowed_hosts matches the URL."""
        with_port = _with_port(urls.origin(url))
        forms = (with_port, with_port.rpartition(":")[0])
        return any(
            form.endswith(entry[1:]) if entry.startswith("*.") else form == entry
            for entry in self._allowed_hosts
            for form in forms
        )

    def allows_sitemap(self, url: str) -> bool:
        return not self._allowed_hosts or self.names(url)

    def allows_host(self, url: str) -> bool:
        return self.names(url) if self._allowed_hosts else urls.host(url) in self.start_hosts

    def refusal(self, url: str) -> Reason:
        """Why a page is out of scope, if it is."""
        if not self.allows_host(url):
            return Reason.HOST
        if self.folder and not f"{urls.path(url)}/".startswith(self.folder):
            return Reason.PATTERN
        if self._includes and not self._includes(url):
            return Reason.PATTERN
        return Reason.PATTERN if self.excludes(url) else Reason.NONE

    def excludes(self, url: str) -> bool:
        return bool(self._excludes and self._excludes(url))
