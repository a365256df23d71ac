"""The login of a crawl, and which requests get it."""

import re
from base64 import b64encode
from contextlib import suppress
from html import unescape
from urllib.parse import unquote_to_bytes, urlsplit

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.errors import UsageError
from sitecrawl.fetch.cookies import Jar, cookie_header, read_cookies_file
from sitecrawl.fetch.scope import is_on

SIGN_OUT_LINK = re.compile(
    rb"""<a\s(?:[^<>]{0,500}?\s)?href=["']?([^\s"'<>]++)[^<>]{0,500}+>"""
    rb"(?:\s|<(?!/a>)[^<>]{0,2000}+>){0,200}+"  # such as an icon
    rb"(?:(?:log|sign)[ -]?(?:out|off)|abmelden|ausloggen|uitloggen"
    rb"|(?:se )?d\S{1,8}conne(?:xion|cter)|cerrar sesi\S{1,8}n)"
    rb"(?:\s*\([^<>]{0,80}\))?\s*<",  # perhaps with the user's name
    re.IGNORECASE,
)


class Login:
    """The one place that decides whether a request gets the login."""

    def __init__(self, options: Options) -> None:
        start = options.server
        self._hosts = urls.twins(urls.host(start))
        self._login_hosts = options.login_hosts
        self._needs_tls = start.startswith("https://")  # a bare domain too, though it may fall back to http
        self._headers = {name.title(): value for name, value in options.http_headers.items()}
        if options.http_auth:
            self._headers["Authorization"] = basic_auth(options.http_auth.encode())
        self._has_any = options.has_login
        # The session's cookies are kept apart from the others, which go to any port and subdomain.
        self.cookies = Jar()

    def reaches(self, url: str) -> bool:
        if not self._has_any or (self._needs_tls and not url.startswith("https://")):
            return False
        return urls.host(url) in self._hosts or is_on(self._login_hosts, url)

    def headers_for(self, url: str) -> dict[str, str]:
        if not self.reaches(url):
            return {}
        if session := cookie_header(self.cookies.values(), url):
            return self._headers | {"Cookie": join_cookies(self._headers.get("Cookie", ""), session)}
        return self._headers


def check_login(options: Options) -> None:
    """Raise a UsageError for a form or a file of cookies that cannot be used."""
    if options.cookies_file:
        read_cookies_file(options.cookies_file)
    if options.login:
        try:
            url = urls.resolve(options.server, options.login.url)
        except ValueError as error:
            raise UsageError(f"login: url: {error}") from None
        if not Login(options).reaches(url):
            raise UsageError(f"login: {why_not_reached(url)}")


def why_not_reached(url: str) -> str:
    return (
        f"the login may not go to {urls.origin(url)}: name that host in login_hosts and, "
        "if it has no https, start the crawl at http://"
    )


def sign_out_links(html: bytes, url: str) -> set[str]:
    """The targets of the links that read "Log out" or the like, whatever their URLs are."""
    found = set()
    for link in SIGN_OUT_LINK.finditer(html):
        with suppress(ValueError):
            found.add(urls.resolve(url, unescape(link[1].decode(errors="replace"))))
    return found - {url}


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
    if not own:
        return from_site
    names = {pair.partition("=")[0].strip() for pair in own.split(";")}
    others = [pair for pair in from_site.split("; ") if pair and pair.partition("=")[0] not in names]
    return "; ".join([own.rstrip("; "), *others])
