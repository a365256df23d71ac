"""Puts the API together, and serves it until a signal says to stop."""

import logging
import signal
import socket
from functools import cache
from importlib import resources
from importlib.util import find_spec

import uvicorn
from fastapi import APIRouter, FastAPI, HTTPException, Response
from fastapi.openapi.docs import get_redoc_html
from fastapi.responses import PlainTextResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Receive, Scope, Send

from sitecrawl.config import Options
from sitecrawl.errors import MissingExtraError, SitecrawlError, UsageError
from sitecrawl.report.telemetry import METRICS_CONTENT_TYPE
from sitecrawl.service.access import Visibility, gate, is_loopback
from sitecrawl.service.ingestion import ingestion_routes
from sitecrawl.service.jobs import Jobs
from sitecrawl.service.problems import answer_errors, documented
from sitecrawl.service.records import JobRecords
from sitecrawl.service.sites import site_routes
from sitecrawl.store import Store, open_store
from sitecrawl.version import __version__

logger = logging.getLogger(__name__)

REDOC_LOGO = b"https://cdn.redoc.ly/redoc/logo-mini.svg"
REFUSALS = {
    401: "The server has an API key, and the request lacks it.",
    403: "The server has no API key, and the site is private or the request is not addressed to localhost.",
    422: "A field or parameter is not valid.",
    503: "The store is unreachable, or the server is shutting down.",
}


def create_app(options: Options, store: Store, jobs: Jobs) -> FastAPI:
    # Plain FastAPI would load the scripts of /docs from the internet.
    app = FastAPIOffline(
        redoc_url=None,
        title="sitecrawl",
        version=__version__,
        summary="Crawl websites, and read and search them.",
    )
    answer_errors(app)
    _add_redoc(app)
    guarded = APIRouter(dependencies=[gate(options.api_key)], responses=documented(REFUSALS))
    visibility = Visibility(store, options.api_key)
    guarded.include_router(ingestion_routes(options, jobs, visibility))
    guarded.include_router(site_routes(options, store, visibility))

    @cache
    def agents() -> ASGIApp:
        from sitecrawl.service.agents import http_app  # slow to import, and many servers have no agents

        return http_app(store, options)

    @guarded.api_route("/mcp", methods=["GET", "POST", "DELETE"], include_in_schema=False)
    def mcp() -> Response:
        if not find_spec("mcp"):
            raise HTTPException(501, str(MissingExtraError("The MCP server", "mcp")))
        return _McpResponse(agents())

    @guarded.get("/metrics", tags=["operations"], response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Counters and histograms for Prometheus, summed over this server's jobs."""
        return Response(jobs.metrics.text(), media_type=METRICS_CONTENT_TYPE)

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz", tags=["operations"])
    async def health() -> dict[str, str]:
        """Answers while the server does. Needs no key."""
        return {"status": "ok"}

    app.include_router(guarded)
    return app


def _add_redoc(app: FastAPI) -> None:
    """Redoc's script would fetch a logo from its maker's server, so it is served without that address."""

    @app.get("/redoc", include_in_schema=False)
    def page() -> Response:
        return get_redoc_html(
            openapi_url="openapi.json",
            title="sitecrawl",
            redoc_js_url="redoc.js",
            redoc_favicon_url="data:,",
            with_google_fonts=False,
        )

    @app.get("/redoc.js", include_in_schema=False)
    def script() -> Response:
        source = resources.files("fastapi_offline").joinpath("static/redoc.standalone.js").read_bytes()
        return Response(source.replace(REDOC_LOGO, b"data:,"), media_type="text/javascript")


class _McpResponse(Response):
    """Hands a request that has passed the gate to the MCP server."""

    def __init__(self, server: ASGIApp) -> None:
        super().__init__()
        self._server = server

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._server(scope, receive, send)


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, jobs: Jobs) -> None:
        super().__init__(
            uvicorn.Config(
                app, log_config=None, lifespan="off", server_header=False, timeout_graceful_shutdown=2
            )
        )
        self._jobs = jobs

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._jobs.close()  # first, so that callers who wait for a crawl get its result
        await super().shutdown(sockets)


def serve(options: Options, host: str, port: int, *, max_running: int, max_waiting: int) -> None:
    with (
        _listen(host, port, has_key=bool(options.api_key)) as listener,
        open_store(options.store_location) as store,
        JobRecords(store) as records,
    ):
        store.follow_replacements()
        jobs = Jobs(records, max_running, max_waiting)
        server = Server(create_app(options, store, jobs), jobs)
        # uvicorn raises the signal again once it has stopped, which would skip our own cleaning up.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        address, port = listener.getsockname()[:2]
        origin = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        logger.info("Serving on %s, with docs at %s/docs", origin, origin)
        server.run([listener])


def _listen(host: str, port: int, *, has_key: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError):
        raise UsageError(f"--host: {host} is not an address of this machine") from None
    family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if not has_key and not is_loopback(str(address[0])):
        raise UsageError(f"serving on {address[0]} needs an API key: set SITECRAWL_API_KEY")
    try:
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise SitecrawlError(f"cannot listen on {host} port {port}: {error.strerror}") from None
