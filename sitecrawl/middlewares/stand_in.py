"""Answers requests for the public site from a built folder or a preview server, so that none reaches it."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from sitecrawl import urls
from sitecrawl.addon import FetchAddon
from sitecrawl.convert.media import may_be_document, media_kind
from sitecrawl.errors import FetchError
from sitecrawl.fetch.build import Build
from sitecrawl.fetch.downloads import RefusedError, RequestKind, header
from sitecrawl.fetch.http import SIGNATURE_BYTES, with_body
from sitecrawl.fetch.policy import Policy
from sitecrawl.outcomes import Reason


class StandInMiddleware:
    def __init__(self, crawler: Crawler, policy: Policy) -> None:
        self._crawler = crawler
        self._policy, self._options = policy, policy.options
        self._preview = policy.options.preview

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        policy = FetchAddon.of(crawler).policy
        if not (policy.options.build or policy.options.preview):
            raise NotConfigured
        return cls(crawler, policy)

    async def process_request(self, request: Request) -> Response | None:
        url, build = urls.normalize(request.url), self._policy.build
        # The browser's own requests come here one by one.
        if request.meta.get("playwright") or not self._policy.has_stand_in(url):
            return None
        try:
            return self._read(build, request, url) if build else await self._forward(request, url)
        except FetchError as error:
            is_discovery = request.meta.get("kind") in (RequestKind.ROBOTS, RequestKind.SITEMAP)
            if is_discovery and error.reason is Reason.HOST:  # it lies beside the site's path
                return Response(request.url, 404)
            raise RefusedError(error.reason, str(error)) from None

    async def _forward(self, request: Request, url: str) -> Response:
        """The preview's answer passes the middlewares again, as that of the public URL."""
        folder = urls.path(self._policy.scope.home)
        if not f"{urls.path(url)}/".startswith(f"{folder}/"):
            raise FetchError(Reason.HOST, f"{url} is not below public_base_url")
        meta = {name: value for name, value in request.meta.items() if not name.startswith("redirect_")}
        meta |= dict.fromkeys(("dont_redirect", "dont_retry", "dont_obey_robotstxt"), True)
        forwarded = request.replace(url=self._preview + urls.path(url).removeprefix(folder), meta=meta)
        response = await self._crawler.engine.download_async(forwarded)
        # A preview that was named by its root may redirect to the public site's path, and serve it there.
        with_path = urls.origin(self._preview) + urls.path(url)
        if forwarded.url != with_path and header(response, "Location") in (with_path, urls.path(url)):
            self._preview = urls.origin(self._preview) + folder
            return await self._forward(request, url)
        return response.replace(url=request.url, request=None)

    def _read(self, build: Build, request: Request, url: str) -> Response:
        served = build.serve(url)
        headers = {"Content-Type": served.content_type, "Location": served.location}
        body = b""
        if served.file and request.method != "HEAD":
            try:
                with served.file.open("rb") as file:
                    headers["Content-Length"] = str(size := served.file.stat().st_size)
                    body = file.read(SIGNATURE_BYTES)
                    body += file.read(max(self._wanted(request, headers, body, size) - len(body), 0))
            except OSError as error:
                raise FetchError(Reason.CONNECTION, f"cannot read {served.file}: {error.strerror}") from None
        headers = {name: text for name, text in headers.items() if text}
        return with_body(Response(request.url, served.status, headers), body)

    def _wanted(self, request: Request, headers: dict[str, str], head: bytes, size: int) -> int:
        """How many bytes of a file to read, under the limits of a download."""
        meta, options = request.meta, self._options
        if "stop_after" in meta:
            return int(meta["stop_after"])
        limit = meta.get("download_maxsize", options.max_page_bytes)
        if options.documents and meta.get("kind") == RequestKind.PAGE and may_be_document(head):
            limit, meta["document_headers"] = options.max_document_bytes, headers
        elif meta.get("text_only") and media_kind(headers["Content-Type"], request.url) == "file":
            return 0
        if size > limit:
            raise FetchError(Reason.TOO_LARGE, "larger than the size limit")
        return size
