"""Redirects that request the URL a browser would. Scrapy respells some, which may name another page."""

from contextlib import suppress

from scrapy import Request
from scrapy.downloadermiddlewares import redirect
from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.fetch.responses import RefusedError


class RedirectMiddleware(redirect.RedirectMiddleware):
    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if not 300 <= response.status < 400:
            return response
        try:
            result = super().process_response(request, response)
            if isinstance(result, Request):
                result = _as_a_browser_spells_it(result, request, response)
                urls.normalize(result.url)  # raises for one that cannot be requested
        except ValueError as error:
            raise RefusedError("redirect_error", f"its Location is no valid URL: {error}") from error
        return result


def _as_a_browser_spells_it(redirected: Request, request: Request, response: Response) -> Request:
    with suppress(ValueError):
        source, location = urls.normalize(request.url), (response.headers["Location"] or b"").decode()
        route = source[source.index("#") :] if "#" in source and "#" not in location else ""
        # A server that insists on another spelling of the same URL gets it, or it would ask for ever.
        if (target := urls.resolve(source, location) + route) != source:
            return redirected.replace(url=target)
    return redirected
