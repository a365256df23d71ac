"""Redirects that request the URL a browser would. Scrapy respells some, which may name another page."""

from contextlib import suppress
from typing import Any

from scrapy import Request
from scrapy.downloadermiddlewares import redirect
from scrapy.http import Response

from sitecrawl import urls


class RedirectMiddleware(redirect.RedirectMiddleware):
    def _build_redirect_request(
        self, source_request: Request, response: Response, *, url: str, **kwargs: Any
    ) -> Request:
        with suppress(ValueError):
            target = urls.resolve(source_request.url, (response.headers["Location"] or b"").decode())
            # A server that insists on another spelling of the same URL gets it, or it would ask for ever.
            url = url if target == urls.normalize(source_request.url) else target
        return super()._build_redirect_request(source_request, response, url=url, **kwargs)
