"""/redoc. Its script fetches a logo from its maker's server, so we serve that script without the address."""

from importlib import resources

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_redoc_html

LOGO = b"https://cdn.redoc.ly/redoc/logo-mini.svg"

routes = APIRouter(include_in_schema=False)


@routes.get("/redoc")
def page() -> Response:
    return get_redoc_html(
        openapi_url="openapi.json",
        title="sitecrawl",
        redoc_js_url="redoc.js",
        redoc_favicon_url="data:,",
        with_google_fonts=False,
    )


@routes.get("/redoc.js")
def script() -> Response:
    source = resources.files("fastapi_offline").joinpath("static/redoc.standalone.js").read_bytes()
    return Response(source.replace(LOGO, b"data:,"), media_type="text/javascript")
