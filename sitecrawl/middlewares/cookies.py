"""Scrapy's cookie handling, without its download of the Public Suffix List."""

from scrapy import Request
from scrapy.downloadermiddlewares import cookies
from scrapy.http import Response
from tldextract import TLDExtract


class CookiesMiddleware(cookies.CookiesMiddleware):
    """Does no work until there is a cookie: most sites set none."""

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        # Scrapy has no setting for this. Its own would block the reactor at the first cookie, to ask a
        # host that the user never named. The copy of the list that comes with tldextract is enough.
        cookies._split_domain = TLDExtract(
            cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True
        )

    def process_request(self, request: Request) -> Request | Response | None:  # type: ignore[override]
        return super().process_request(request) if self.jars or request.cookies else None

    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        return super().process_response(request, response) if b"Set-Cookie" in response.headers else response
