"""Safe work on files: atomic writes, locks, permissions, and paths that stay inside their folder."""

import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

OWNER_ONLY = 0o600


def write_atomically(path: Path, chunks: Iterable[bytes], *, private: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        partial.touch(OWNER_ONLY if private else 0o666)
        with partial.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other process or thread holds the folder. The lock leaves no file there to be served."""
    import filelock  # slow to import, and most commands export nothing

    with ExitStack() as stack:
        with suppress(OSError):  # some network file systems cannot lock
            if sys.platform == "win32":  # Windows cannot lock a folder, but there the lock's file is removed
                stack.enter_context(filelock.FileLock(folder / ".export.lock"))
            else:
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                filelock.lock_descriptor(descriptor)
        yield


def keep_from_others(paths: Iterable[Path]) -> None:
    """Let only their owner read these files, as far as they exist."""
    for path in paths:
        if path.is_file() and path.stat().st_mode & 0o077:
            path.chmod(OWNER_ONLY)


def is_plain_file(folder: Path, relative: str | Path) -> bool:
    return is_inside(folder, Path(relative)) and (folder / relative).is_file()


def is_inside(folder: Path, relative: Path) -> bool:
    """Whether the path lies under the folder, with no link on the way."""
    path = Path(os.path.realpath(folder), relative)
    return not relative.anchor and path == Path(os.path.realpath(path))
