"""A small site with a few of the usual faults, served on loopback."""

import mimetypes
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files

PORT = 28620  # fixed if it is free, so that a second demo is a rerun of the first
REDIRECTS = {"/start": "/install.html"}
EDIT = ("80 °C".encode(), "75 °C".encode())  # gives a second demo a change to find


class _Server(ThreadingHTTPServer):
    is_edited = False


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        name = self.path.partition("?")[0].lstrip("/") or "index.html"
        pages = {
            file.name: file
            for file in files(__name__).iterdir()
            if file.name.endswith((".html", ".xml", ".txt"))
        }
        if self.path in REDIRECTS:
            self._answer(301, {"Location": REDIRECTS[self.path]})
        elif name not in pages:
            self._answer(404, {})
        else:
            body = pages[name].read_bytes().replace(b"ORIGIN", f"http://{self.headers['Host']}".encode())
            body = body.replace(*EDIT) if self.server.is_edited else body
            headers = {"Content-Type": mimetypes.guess_type(name)[0] or "", "ETag": f'"{zlib.crc32(body)}"'}
            is_unchanged = self.headers["If-None-Match"] == headers["ETag"]
            self._answer(304 if is_unchanged else 200, headers, b"" if is_unchanged else body)

    do_HEAD = do_GET  # noqa: N815

    def _answer(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(*, edited: bool = False) -> Iterator[int]:
    """Serve the site, and give its port."""
    try:
        server = _Server(("127.0.0.1", PORT), _Handler)
    except OSError:
        server = _Server(("127.0.0.1", 0), _Handler)
    server.is_edited = edited
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
