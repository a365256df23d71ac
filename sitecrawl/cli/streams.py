"""Standard output and error, which may be closed, full, or a pipe that nobody reads."""

import io
import os
import sys
from typing import Any

from sitecrawl.display import printable


class _Messages(io.FileIO):
    """Ignores a failed write: a closed standard error must neither stop a run nor change its exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, "w")))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # data is UTF-8 in any locale
    if (stderr := sys.__stderr__) and stderr is sys.stderr and not stderr.isatty():
        messages = _Messages(stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(messages, stderr.encoding, "backslashreplace", line_buffering=True)


def warn(message: str) -> None:
    """One line. It may quote a site, whose control characters must not reach the terminal."""
    print(f"sitecrawl: {printable(message)}", file=sys.stderr)


def flush_or_drop() -> None:
    """Drop what cannot be written, or Python would try again at exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
