"""Pickled messages between a process and its child.

They go over a socket, which every event loop can watch, and into which no stray `print` can write.
"""

import pickle
import selectors
import socket
import struct
import threading
from collections import deque
from contextlib import suppress
from typing import Any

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
        while len(buffer) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(buffer)[0]
            if len(buffer) < end:
                break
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
