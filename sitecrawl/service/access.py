"""Who may call the API."""

import base64
import secrets
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends, HTTPException, Request, params
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from sitecrawl.store import SiteStore, Store

BEARER = HTTPBearer(auto_error=False, description="The server's SITECRAWL_API_KEY.")
HEADER = APIKeyHeader(name="X-API-Key", auto_error=False, description="The same key, in a header of its own.")


def gate(api_key: str | None) -> params.Depends:
    if not api_key:
        return params.Depends(_addressed_to_this_machine)

    async def knows_the_key(
        request: Request,
        bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)],
        header: Annotated[str | None, Depends(HEADER)],
    ) -> None:
        offered = (header or "", bearer.credentials if bearer else "", _password(request))
        if not any(secrets.compare_digest(each.encode("latin-1"), api_key.encode()) for each in offered):
            detail = "send the API key as Authorization: Bearer KEY, or as X-API-Key"
            is_browser = request.method == "GET" and "text/html" in request.headers.get("Accept", "")
            challenge = 'Basic realm="sitecrawl", charset="UTF-8"' if is_browser else "Bearer"
            raise HTTPException(401, detail, {"WWW-Authenticate": challenge})

    return params.Depends(knows_the_key)


def _password(request: Request) -> str:
    """The key as a browser sends it. It counts for GET alone, as other sites can make a browser post."""
    scheme, _, login = request.headers.get("Authorization", "").partition(" ")
    if request.method == "GET" and scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(login).decode("latin-1").partition(":")[2]
    return ""


class Visibility:
    """Without a key, a server hides the private sites: a proxy on its machine could pass anyone through."""

    def __init__(self, store: Store, api_key: str | None) -> None:
        self._store = store
        self._has_key = bool(api_key)

    def shows(self, site_name: str) -> bool:
        return self._has_key or not SiteStore(self._store, site_name).is_private

    def require(self, site_name: str) -> None:
        if not self.shows(site_name):
            detail = "a site that was crawled with a login needs a server with SITECRAWL_API_KEY"
            raise HTTPException(403, detail)


def is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ip_address(address).is_loopback
    return False


async def _addressed_to_this_machine(request: Request) -> None:
    """A web page can point its own name at 127.0.0.1, and its visitor's browser then calls us."""
    host = request.headers.get("Host", "localhost").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if name != "localhost" and not is_loopback(name):
        raise HTTPException(403, "Host: a server without an API key answers to localhost only")
