"""Rewrites a server's answer as well-formed HTTP, so that aiohttp's strict parser reads what Chromium reads.

It also finds where the answer ends, so that no byte beyond is taken for the next page.
"""

import re
from collections.abc import Callable

from sitecrawl.errors import FetchError
from sitecrawl.outcomes import Reason

MAX_HEAD_BYTES = 256 * 1024  # Chromium's own limit
MAX_CHUNK_LINE_BYTES = 16 * 1024  # likewise
TOKEN = rb"[-!#$%&'*+.^_`|~0-9A-Za-z]++"
WELL_FORMED_HEAD = re.compile(rb"HTTP/1\.[01] [1-9]\d\d [ -~]*+\r\n(?:%s:[\t -\xff]*+\r\n)*+\r\n" % TOKEN)
START = re.compile(rb"\s*+.{0,4}?(?=http)", re.IGNORECASE | re.DOTALL)  # Chromium skips up to four bytes
END_OF_HEAD = re.compile(rb"\n\r?\n")
STATUS_LINE = re.compile(rb"http(?:/(1\.[1-9]|[2-9]))?\S*\s*(\d*)", re.IGNORECASE)
HEADER = re.compile(rb"(%s)[ \t]*:(.*)" % TOKEN)
FOLD = re.compile(rb"(?<![\r\n])[\r\n]++[ \t]+")
FRAMING = re.compile(rb"\n(content-length|transfer-encoding):([^\r]*)\r", re.IGNORECASE)
CHUNK_SIZE = re.compile(rb"\s*+([0-9a-fA-F]++)[ \t]*+(?:;[^\n]*+|\r*+)\n")
START_OF_CHUNK_SIZE = re.compile(rb"\s*+(?:[0-9a-fA-F]++[ \t]*+(?:;[^\n]*+|\r*+))?")
WITHOUT_BODY = (204, 304)


class MalformedError(FetchError):
    def __init__(self, fault: str) -> None:
        super().__init__(Reason.MALFORMED, f"malformed HTTP response: {fault}")


class LeftoverError(Exception):
    """What came on a reused connection is the surplus of an earlier answer, not the start of this one."""


class Mender:
    """Mends one answer, piece by piece as it arrives."""

    def __init__(self, *, is_head_request: bool = False, is_reused: bool = False) -> None:
        self.spoils_connection = False  # bytes have come after the answer's end, or may still come
        self._is_head_request = is_head_request
        self._is_reused = is_reused
        self._unread = b""
        self._left = 0  # bytes of the body, or of the chunk
        self._read: Callable[[bytes], bytes] = self._read_head

    def feed(self, data: bytes) -> bytes:
        """Return what can be passed on so far. Raises MalformedError and LeftoverError."""
        data, self._unread = self._unread + data, b""
        return self._read(data)

    def _read_head(self, data: bytes) -> bytes:
        position = 0
        while (start := self._find_start(data, position)) is not None:
            if not (end := END_OF_HEAD.search(data, start, MAX_HEAD_BYTES)):
                break
            head, position = data[start : end.end()], end.end()
            if not WELL_FORMED_HEAD.fullmatch(head):
                head = _mend_head(head)
            if (status := int(head[9:12])) >= 200:  # an interim answer, such as 103, is dropped
                return self._frame(head, status) + self._read(data[position:])
        if len(data) > MAX_HEAD_BYTES:
            raise MalformedError(f"its headers are longer than {MAX_HEAD_BYTES // 1024} KB")
        self._unread = data[position:]
        return b""

    def _find_start(self, data: bytes, position: int) -> int | None:
        if start := START.match(data, position):
            return start.end()
        if len(text := data[position:].lstrip()) < len("....HTTP"):  # too little has come to tell
            return None
        if self._is_reused:
            raise LeftoverError
        raise MalformedError(f"it starts with {_shown(text)}, not with a status line")

    def _frame(self, head: bytes, status: int) -> bytes:
        """Decide how the body ends (RFC 9112, section 6.3), and leave the one header that says so."""
        found = FRAMING.findall(head)
        lengths: set[bytes] = set()
        codings: set[bytes] = set()
        for name, values in found:
            kind = lengths if name.lower() == b"content-length" else codings
            kind.update(value.strip().lower() for value in values.split(b","))
        has_body = not (self._is_head_request or status in WITHOUT_BODY)
        if b"chunked" in codings:
            self._read, name, value = self._read_chunks, b"Transfer-Encoding", b"chunked"
        elif len(lengths) > 1 and has_body:
            raise MalformedError("its Content-Length headers disagree")
        elif len(lengths) == 1 and (value := lengths.pop()).isdigit() and len(value) < 19:
            self._read, name, self._left = self._read_counted, b"Content-Length", int(value)
        else:
            self._read, name, value = _read_until_closed, b"", b""
        if not has_body:
            self._read = self._read_surplus
        if name and len(found) == 1 and found[0][1] == b" " + value:
            return head
        return FRAMING.sub(b"", head)[:-2] + (b"%s: %s\r\n\r\n" % (name, value) if name else b"\r\n")

    def _read_counted(self, data: bytes) -> bytes:
        body = data[: self._left]
        self._left -= len(body)
        self.spoils_connection |= len(body) < len(data)
        return body

    def _read_chunks(self, data: bytes) -> bytes:
        """All the content in `data` is passed on as one chunk."""
        parts, position, end = [], 0, b""
        while position < len(data):
            if self._left:
                parts.append(part := data[position : position + self._left])
                position += len(part)
                self._left -= len(part)
            elif line := CHUNK_SIZE.match(data, position):
                position, self._left = line.end(), int(line[1], 16)
                if not self._left:  # the body is whole, whatever trailers follow
                    self._read, end = self._read_surplus, b"0\r\n\r\n"
                    self.spoils_connection = data[position:] != b"\r\n"
                    break
            else:
                self._unread = data[position:]
                is_too_long = len(self._unread) > MAX_CHUNK_LINE_BYTES
                if is_too_long or not START_OF_CHUNK_SIZE.fullmatch(self._unread):
                    raise MalformedError(f"{_shown(self._unread.lstrip())} is not the size of a chunk")
                break
        size = sum(map(len, parts))
        return b"".join([b"%x\r\n" % size, *parts, b"\r\n", end]) if size else end

    def _read_surplus(self, data: bytes) -> bytes:
        self.spoils_connection |= bool(data)
        return b""


def _read_until_closed(data: bytes) -> bytes:
    return data


def _mend_head(head: bytes) -> bytes:
    """Unfold lines, and drop those that are no header. A NUL becomes a space (RFC 9110, section 5.5)."""
    first, _, rest = head.replace(b"\0", b" ").partition(b"\n")
    status_line = STATUS_LINE.match(first)
    assert status_line
    status = status_line[2] or b"200"  # as Chromium assumes
    if len(status) != 3 or status.startswith(b"0") or status == b"101":
        raise MalformedError(f"{_shown(first)} has no usable status")
    headers = filter(None, map(HEADER.match, FOLD.sub(b" ", rest.lstrip()).splitlines()))
    lines = [b"%s: %s\r\n" % (header[1], header[2].strip()) for header in headers]
    return b"HTTP/1.%d %s \r\n%s\r\n" % (bool(status_line[1]), status, b"".join(lines))


def _shown(data: bytes) -> str:
    return ascii(data[:40].splitlines()[0].decode("latin-1"))
