"""Opens a session, by a form or from a browser's cookies, and recognises an answer that asks for one."""

import re

from parsel import Selector
from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.config import Options
from sitecrawl.errors import FetchError, LoginError
from sitecrawl.fetch.cookies import read_cookies_file
from sitecrawl.fetch.downloads import Download, RequestKind, header, is_diverted
from sitecrawl.fetch.login import Login
from sitecrawl.outcomes import Reason
from sitecrawl.store.records import TEMPORARY_REDIRECTS
from sitecrawl.text import decode

# The cookies of these requests are `Login`'s to keep.
SIGNING_IN = {"kind": RequestKind.LOGIN, "dont_merge_cookies": True, "dont_cache": True}
PASSWORD_INPUT = re.compile(rb"""<input\s[^<>]{0,500}?\btype=["']?password\b[^<>]{0,500}""", re.IGNORECASE)
NAME = re.compile(rb"""\sname=["']?([^\s"'>]+)""", re.IGNORECASE)
LOGIN_ADDRESS = re.compile(r"log[-_]?[io]n|sign[-_]?[io]n|\b(?:sso|saml2?|oauth2?|auth|cas)\b", re.IGNORECASE)
# The heading, or the first part of the title, of a wall that only links to its form, as MediaWiki's does.
LOGIN_REQUIRED = re.compile(
    rb"<(?:title|h1)\b[^<>]{0,500}+>\s*+(?:(?:log|sign)[ -]?in (?:is )?required|authentication required"
    rb"|(?:please|you (?:must|need to)) (?:log|sign)[ -]?in(?: to continue)?|anmeldung erforderlich)"
    rb"[.!]?\s*+(?:<|[-|]\s|\xe2\x80[\x93\x94])",
    re.IGNORECASE,
)


class SignIn:
    def __init__(self, options: Options, login: Login, download: Download) -> None:
        self._options = options
        self._login = login
        self._download = download
        self._fields = options.login.fields if options.login else {}
        self._url = urls.resolve(options.server, options.login.url) if options.login else ""

    async def open(self) -> bool:
        """Return whether the site gave a sign of success. Raises a LoginError if it gave one of failure."""
        self._login.cookies.clear()
        if file := self._options.cookies_file:
            self._login.cookies.update((each.key, each) for each in read_cookies_file(file))
            if not (self._url or "Cookie" in self._login.headers_for(self._options.server)):
                host = urls.host(self._options.server)
                raise LoginError(f"{file} has no cookie for {host}, or only expired ones: export it again")
        try:
            return await (self._submit_form() if self._url else self._try_cookies())
        except FetchError as error:
            if error.reason is Reason.INTERRUPTED:
                raise
            raise LoginError(f"cannot sign in at {self._url or self._options.server}: {error}") from None

    def is_form_page(self, url: str) -> bool:
        return url.partition("?")[0].rstrip("/") == self._url.partition("?")[0].rstrip("/")

    def is_wall(self, url: str, response: Response) -> bool:
        """Whether an answer may be what a visitor without a session gets. A false alarm costs one probe."""
        if response.status in (401, 403):
            return True
        if response.status in TEMPORARY_REDIRECTS:
            try:
                target = urls.resolve(url, header(response, "Location"))
            except ValueError:
                return False
            is_elsewhere = not self._login.reaches(target)
            return is_elsewhere or self.is_form_page(target) or bool(LOGIN_ADDRESS.search(urls.path(target)))
        return self._asks_for_the_password(response) or bool(LOGIN_REQUIRED.search(response.body))

    def _asks_for_the_password(self, response: Response) -> bool:
        """A form to change one's password has fields of other names."""
        names = (NAME.search(found) for found in PASSWORD_INPUT.findall(response.body))
        return any(
            not self._fields or (name and name[1].decode(errors="replace") in self._fields) for name in names
        )

    async def _try_cookies(self) -> bool:
        """Without this test, a first crawl with stale cookies would store the sign-in page as the site."""
        answer = await self._download(self._options.server, **SIGNING_IN)
        is_elsewhere = not self._login.reaches(urls.normalize(answer.url))
        is_sent_to_sign_in = is_diverted(answer) and (is_elsewhere or self._asks_for_the_password(answer))
        if answer.status == 401 or is_sent_to_sign_in or LOGIN_REQUIRED.search(answer.body):
            file = self._options.cookies_file
            raise LoginError(f"the login in {file} no longer opens the site: export it again")
        return True

    async def _submit_form(self) -> bool:
        from form2request import form2request  # type: ignore[import-untyped]

        page = await self._download(self._url, **SIGNING_IN)
        if page.status != 200:
            raise LoginError(f"cannot sign in at {self._url}: HTTP {page.status}")
        sent = form2request(self._form_in(page), self._fields, method="POST")
        headers = {**dict(sent.headers), "Referer": page.url, "Origin": urls.origin(page.url)}
        cookies = dict(self._login.cookies)
        answer = await self._download(sent.url, "POST", headers, sent.body, dont_retry=True, **SIGNING_IN)
        # Where it redirects to may well be missing, as Django's /accounts/profile/ is.
        is_refused = answer.status >= 400 and not answer.meta.get("redirect_urls")
        if is_refused or self._asks_for_the_password(answer):
            cause = f"HTTP {answer.status}" if is_refused else "it shows the form again"
            raise LoginError(f"{self._url} did not accept the login ({cause}): check its fields")
        return bool(answer.meta.get("redirect_urls")) or self._login.cookies != cookies

    def _form_in(self, page: Response) -> Selector:
        hint = ""
        for form in Selector(decode(page.body, header(page, "Content-Type")), base_url=page.url).css("form"):
            names = set(form.css("input::attr(name)").getall())
            passwords = set(form.css("input[type=password]::attr(name)").getall())
            # A form to register may have the same fields, but it has a second password.
            if names >= self._fields.keys() >= passwords:
                return form
            if passwords and not hint:
                hint = f"its form has {', '.join(sorted(names))}"
        hint = hint or "it has no password form; try cookies_file"
        raise LoginError(f"no form at {page.url} takes the fields {', '.join(self._fields)}: {hint}")
