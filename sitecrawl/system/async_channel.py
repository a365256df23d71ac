"""A channel for an event loop. It stands apart so that a child starts without importing asyncio."""

import asyncio
import socket
from typing import Any, cast

from sitecrawl.system.channels import Inbox, encode


class AsyncChannel(asyncio.Protocol):
    """One end of a connection, for the running event loop, which takes the socket over."""

    def __init__(self, connection: socket.socket) -> None:
        self._loop = asyncio.get_running_loop()
        self._inbox = Inbox()
        self._outbox: list[bytes] = []
        self._news = asyncio.Event()
        self._is_closed = False
        self._transport: asyncio.Transport | None = None
        self._connecting = asyncio.ensure_future(self._loop.create_connection(lambda: self, sock=connection))

    def send(self, message: object) -> None:
        """What is sent in one turn of the loop is written together, and wakes the other end once."""
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox.append(encode(message))

    async def receive(self) -> Any:
        """Raise EOFError when the other end is gone."""
        while not self._inbox:
            if self._is_closed:
                raise EOFError
            self._news.clear()
            await self._news.wait()
        return self._inbox.take()

    def close(self) -> None:
        self._is_closed = True
        self._news.set()
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        if self._is_closed:
            self._loop.call_soon(self._transport.abort)
        self._flush()

    def data_received(self, data: bytes) -> None:
        self._inbox.feed(data)
        if self._inbox:
            self._news.set()

    def connection_lost(self, _: Exception | None) -> None:
        self._transport = None
        self.close()

    def _flush(self) -> None:
        if self._outbox and self._transport and not self._transport.is_closing():
            self._transport.write(b"".join(self._outbox))
            self._outbox.clear()
