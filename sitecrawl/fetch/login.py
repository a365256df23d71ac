"""The login of a crawl, and which requests get it."""

from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope


class Login:
    """The one place that decides whether a request gets the login."""

    def __init__(self, options: Options) -> None:
        start = urls.with_scheme(options.url or "")
        self._hosts = urls.twins(urls.host(start))
        self._login_hosts = Scope(options.login_hosts)
        self._needs_tls = start.startswith("https://")  # a bare domain too, though it may fall back to http
        self._headers = {name.title(): value for name, value in options.http_headers.items()}
        if options.http_auth:
            self._headers["Authorization"] = basic_auth(options.http_auth.encode())

    def headers_for(self, url: str) -> dict[str, str]:
        if not self._headers or (self._needs_tls and not url.startswith("https://")):
            return {}
        return self._headers if urls.host(url) in self._hosts or self._login_hosts.names(url) else {}


def basic_auth(login: bytes) -> str:
    """The value of an Authorization header for user:password."""
    return f"Basic {b64encode(login).decode()}"


def basic_auth_of(url: str) -> str:
    """The same for the user and password in a URL, or "" if it has none."""
    parts = urlsplit(url)
    login = f"{parts.username or ''}:{parts.password or ''}"
    return "" if login == ":" else basic_auth(unquote_to_bytes(login))


def join_cookies(own: str, from_site: str) -> str:
    """One Cookie header from the user's own and the cookies that the site has set. The user's win."""
    names = {pair.partition("=")[0].strip() for pair in own.split(";")}
    others = [pair for pair in from_site.split("; ") if pair and pair.partition("=")[0] not in names]
    return "; ".join([own.rstrip("; "), *others])
