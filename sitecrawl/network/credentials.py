"""Basic auth and extra headers, for the site's own hosts alone."""

from base64 import b64encode

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.scope import Scope, twins


class Credentials:
    def __init__(self, options: Options, scope: Scope, start_url: str) -> None:
        self._scope = scope
        self._hosts = twins(urls.host(urls.with_scheme(start_url)))
        self._needs_tls = not start_url.startswith("http://")
        self._headers = dict(options.http_headers)
        if options.http_auth:
            self._headers["Authorization"] = f"Basic {b64encode(options.http_auth.encode()).decode()}"

    def headers_for(self, url: str) -> dict[str, str]:
        """A host that the site merely redirects to gets none, and neither does a step down to http."""
        if not self._headers or (self._needs_tls and not url.startswith("https://")):
            return {}
        return self._headers if urls.host(url) in self._hosts or self._scope.names(url) else {}
