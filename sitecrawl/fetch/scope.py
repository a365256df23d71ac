"""Which URLs a crawl may request."""

import re
from collections.abc import Callable, Sequence
from typing import Self

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.config.values import PORT, url_matcher
from sitecrawl.links import looks_like_document
from sitecrawl.outcomes import Reason
from sitecrawl.store.plan import Plan


def is_on(hosts: Sequence[str], url: str) -> bool:
    """Whether an entry of allowed_hosts or login_hosts matches the URL."""
    host = urls.host(url)
    with_port = host if PORT.search(host) else f"{host}:{443 if url.startswith('https') else 80}"
    forms = (with_port, with_port.rpartition(":")[0])
    return any(
        form.endswith(entry[1:]) if entry.startswith("*.") else form == entry
        for entry in hosts
        for form in forms
    )


def _below(*bases: str) -> Callable[[str], re.Match[str] | None]:
    """Matches any of the bases at the start of a URL: with either scheme, and with or without www."""
    addresses = (base.partition("://")[2].removeprefix("www.").rstrip("/") for base in bases)
    either = "|".join(map(re.escape, addresses))
    return re.compile(rf"https?://(?:www\.)?(?:{either})(?=[/?#]|$)", re.IGNORECASE).match


class Scope:
    """The hosts and patterns of one crawl. Discovery adds the hosts and the folder of the start URL."""

    def __init__(self, options: Options) -> None:
        self.start_hosts: list[str] = []
        self.folder = ""
        self.home = ""  # the crawled address that corresponds to public_base_url
        self._options = options
        self._includes = url_matcher(options.include) if options.include else None
        self._excludes = url_matcher(options.exclude) if options.exclude else None
        # A site with a preview has two addresses. This is the one that is not crawled.
        other_base = options.preview or options.public_base_url or ""
        self._other_base = urls.normal_or_empty(other_base)
        self._below_other_base = _below(self._other_base, other_base)

    @classmethod
    def of(cls, options: Options, plan: Plan) -> Self:
        """The scope of a run, as far as its discovery has come."""
        scope = cls(options)
        scope.adopt(plan)
        return scope

    def adopt(self, plan: Plan) -> None:
        self.start_hosts, self.folder, self.home = plan.start_hosts, plan.folder, plan.home

    def start_at(self, url: str) -> None:
        self.start_hosts += [host for host in urls.twins(urls.host(url)) if host not in self.start_hosts]
        if base := self._options.public_base_url:
            self.home = urls.mount(base, url)

    @property
    def has_other_name(self) -> bool:
        """Whether the site goes by two addresses, a preview's and the public one, and we crawl one."""
        return bool(self.home) and not self.allows_host(self._other_base)

    def own(self, url: str) -> str:
        """The crawled URL that is meant by one under the site's other address. Any other stays as it is."""
        found = self._below_other_base(url) if self._other_base else None
        if not (found and self.has_other_name):
            return url
        path = "/" + url[found.end() :].removeprefix("/")
        # A preview that was named by its root may still serve the site under the public path.
        if self._options.preview and not urls.path(self._options.preview):
            path = "/" + path.removeprefix(f"{urls.path(self.home)}/").removeprefix("/")
        return self.home + path

    def is_outside(self, url: str) -> bool:
        """Whether it is on a host that is none of the site's, under either address."""
        return not self.allows_host(self.own(url))

    def allows_sitemap(self, url: str) -> bool:
        return not self._options.allowed_hosts or is_on(self._options.allowed_hosts, url)

    def allows_host(self, url: str) -> bool:
        allowed = self._options.allowed_hosts
        return is_on(allowed, url) if allowed else urls.host(url) in self.start_hosts

    def refusal(self, url: str) -> Reason:
        """Why a page is out of scope, if it is."""
        if not self.allows_host(url):
            return Reason.HOST
        # Many sites keep the documents of all their sections in one folder.
        if not (self.is_in_folder(url) or (self._options.documents and looks_like_document(url, ""))):
            return Reason.PATTERN
        if self._includes and not self._includes(url):
            return Reason.PATTERN
        return Reason.PATTERN if self.excludes(url) else Reason.NONE

    def is_in_folder(self, url: str) -> bool:
        return not self.folder or f"{urls.path(url)}/".startswith(self.folder)

    def excludes(self, url: str) -> bool:
        return bool(self._excludes and self._excludes(url))
