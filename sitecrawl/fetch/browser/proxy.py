"""An HTTP proxy on loopback that holds a browser's connections to the address rule.

A browser resolves names by itself, and opens sockets that no interception sees. Behind this proxy it does
neither.
"""

import asyncio
import re
from asyncio import StreamReader, StreamWriter
from collections.abc import Coroutine, Mapping
from contextlib import closing, suppress
from fnmatch import fnmatch
from urllib.parse import quote, urlsplit

from sitecrawl.errors import FetchError, UsageError
from sitecrawl.fetch.addresses import AddressGuard, addresses_of
from sitecrawl.fetch.certificates import ssl_context
from sitecrawl.fetch.compression import CHUNK_SIZE
from sitecrawl.fetch.login import basic_auth_of
from sitecrawl.fetch.mending import MAX_HEAD_BYTES
from sitecrawl.fetch.proxies import Proxies
from sitecrawl.outcomes import Reason

LOOPBACK = "127.0.0.1"
END_OF_HEAD = re.compile(rb"\r?\n\r?\n")
CONNECTION_HEADER = re.compile(rb"\r?\n(?:(?:proxy-)?connection|keep-alive):[^\r\n]*", re.IGNORECASE)
MAX_FAILURES = 1000  # that are remembered, as a page can ask for any number of hosts
NEXT_ADDRESS_SECONDS = 3  # a name's first address may be an IPv6 one that never answers


class Upstream:
    """The user's own proxy: one in Playwright's form, or else those of the environment."""

    def __init__(self, proxy: Mapping[str, str] | None, use_environment: bool) -> None:
        self._environment = Proxies() if use_environment else None
        self._url, self._bypass = "", []
        if proxy:
            scheme, _, address = proxy["server"].rpartition("://")
            login = ":".join(quote(proxy.get(part) or "", safe="") for part in ("username", "password"))
            self._url = f"{scheme or 'http'}://{'' if login == ':' else f'{login}@'}{address}"
            self._bypass = [name.strip() for name in (proxy.get("bypass") or "").split(",")]
        if self._url.startswith("socks"):
            raise FetchError(Reason.RENDER_FAILED, "the browser can use an HTTP proxy, but not a SOCKS proxy")

    def __call__(self, scheme: str, hostname: str) -> str | None:
        if self._url:
            patterns = (f"*{name}" if name.startswith(".") else name for name in self._bypass)
            return None if any(fnmatch(hostname, pattern) for pattern in patterns) else self._url
        try:
            return self._environment(scheme, hostname) if self._environment else None
        except UsageError as error:
            raise FetchError(Reason.CONNECTION, str(error)) from None


class FilteringProxy:
    def __init__(self, guard: AddressGuard, upstream_for: Upstream) -> None:
        self.failures: dict[str, FetchError] = {}  # by host name; the browser only sees a closed connection
        self._guard = guard
        self._upstream_for = upstream_for
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()

    async def start(self) -> str:
        """Listen, and return the proxy's URL."""
        self._server = await asyncio.start_server(self._accept, LOOPBACK, 0, limit=MAX_HEAD_BYTES)
        return f"http://{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        if self._server:
            self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, browser: StreamReader, to_browser: StreamWriter) -> None:
        # uvloop raises RuntimeError for a write to a closed socket.
        ends = (OSError, EOFError, ValueError, RuntimeError, asyncio.LimitOverrunError, FetchError)
        with closing(to_browser), suppress(*ends):
            head = (await browser.readuntil(b"\r\n\r\n"))[:-4]
            method, target, rest = head.split(b" ", 2)
            is_tunnel = method == b"CONNECT"
            url = urlsplit(f"https://{target.decode()}" if is_tunnel else target.decode())
            if not url.hostname:
                return
            upstream = self._upstream_for(url.scheme, url.hostname)
            server, to_server = await self._connect(url.hostname, url.port or 80, upstream)
            with closing(to_server):
                if upstream and (login := basic_auth_of(upstream)):
                    head += f"\r\nProxy-Authorization: {login}".encode()
                if not (upstream or is_tunnel):
                    head = b"%s /%s %s" % (method, target.split(b"/", 3)[-1], rest)
                if not is_tunnel:
                    to_server.write(_last_on_its_connection(head))
                elif upstream:
                    to_server.write(head + b"\r\n\r\n")
                else:
                    to_browser.write(b"HTTP/1.1 200 OK\r\n\r\n")
                answer = _copy if is_tunnel else _copy_response
                await _until_either_ends(_copy(browser, to_server), answer(server, to_browser))

    async def _connect(self, name: str, port: int, upstream: str | None) -> tuple[StreamReader, StreamWriter]:
        try:
            streams = await self._open(name, port, upstream)
        except (FetchError, OSError) as error:
            if len(self.failures) >= MAX_FAILURES:
                self.failures.clear()
            reason = error.reason if isinstance(error, FetchError) else Reason.CONNECTION
            self.failures[name] = FetchError(reason, f"{name}: {error}")
            raise
        self.failures.pop(name, None)
        return streams

    async def _open(self, name: str, port: int, upstream: str | None) -> tuple[StreamReader, StreamWriter]:
        if upstream:
            await self._guard.check_name(name)
            proxy = urlsplit(upstream)
            tls = ssl_context() if proxy.scheme == "https" else None
            return await asyncio.open_connection(proxy.hostname, proxy.port or (443 if tls else 80), ssl=tls)
        addresses = await addresses_of(name)
        failure: Exception = OSError("the name did not resolve")
        for address in addresses:
            try:
                self._guard.check(address)
                async with asyncio.timeout(None if address == addresses[-1] else NEXT_ADDRESS_SECONDS):
                    return await asyncio.open_connection(address, port)
            except (FetchError, OSError) as error:
                failure = error
        raise failure


def _last_on_its_connection(head: bytes) -> bytes:
    """The browser would otherwise send its next request down the same connection, whatever the host."""
    return CONNECTION_HEADER.sub(b"", head) + b"\r\nConnection: close\r\n\r\n"


async def _copy(source: StreamReader, target: StreamWriter) -> None:
    while chunk := await source.read(CHUNK_SIZE):
        target.write(chunk)
        await target.drain()


async def _copy_response(source: StreamReader, target: StreamWriter) -> None:
    received = b""
    while len(received) < MAX_HEAD_BYTES and (chunk := await source.read(CHUNK_SIZE)):
        received = (received + chunk).lstrip()  # blank lines may come first
        while end := END_OF_HEAD.search(received):
            head, received = received[: end.start()], received[end.end() :]
            if not re.match(rb"\S+ 1\d\d", head):  # an interim response is dropped
                target.write(_last_on_its_connection(head) + received)
                await _copy(source, target)
                return


async def _until_either_ends(*directions: Coroutine[None, None, None]) -> None:
    tasks = [asyncio.create_task(direction) for direction in directions]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
