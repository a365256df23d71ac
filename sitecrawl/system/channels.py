"""Pickled messages between a process and its child.

They go over a socket, which every event loop can watch, and into which no stray `print` can write.
"""

import asyncio
import pickle
import selectors
import socket
import struct
import threading
from collections import deque
from contextlib import suppress
from typing import Any, cast

LENGTH = struct.Struct("!Q")  # precedes each message
READ_BYTES = 2**16


def encode(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


class Inbox:
    """Takes bytes as they arrive, and gives whole messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._whole: deque[bytearray] = deque()

    def __bool__(self) -> bool:
        return bool(self._whole)

    def feed(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= LENGTH.size and len(buffer) >= (
            end := LENGTH.size + LENGTH.unpack_from(buffer)[0]
        ):
            self._whole.append(buffer[LENGTH.size : end])
            del buffer[:end]

    def take(self) -> Any:
        return pickle.loads(self._whole.popleft())


class Channel:
    """One end of a connection, for code that may block. Any thread may send."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._inbox = Inbox()
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        """If the other end is gone, the next `receive` says so."""
        with self._sending, suppress(ConnectionError):
            self._connection.sendall(encode(message))

    def receive(self, timeout: float | None = None) -> Any:
        """Raise TimeoutError after so many seconds of silence, and EOFError when the other end is gone."""
        while not self._inbox:
            if timeout is not None and not self._is_readable(timeout):
                raise TimeoutError
            try:
                data = self._connection.recv(READ_BYTES)
            except ConnectionError:
                data = b""
            if not data:
                raise EOFError
            self._inbox.feed(data)
        return self._inbox.take()

    def _is_readable(self, timeout: float) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._connection, selectors.EVENT_READ)
            return bool(selector.select(timeout))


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
