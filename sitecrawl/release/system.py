"""What differs between operating systems when a release is written to a folder."""

import ctypes
import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

AT_FDCWD = -100
RENAME_EXCHANGE = 2


def can_exchange() -> bool:
    return sys.platform == "linux"


def exchange(first: Path, second: Path) -> None:
    """Swap two folders in one step. Raises OSError where the C library or the file system cannot."""
    rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if rename is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    if rename(AT_FDCWD, os.fsencode(first), AT_FDCWD, os.fsencode(second), RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Wait until no other process or thread holds the folder. No file is left, as it may be served."""
    import filelock  # slow to import, and most commands export nothing

    with ExitStack() as stack:
        with suppress(OSError):  # some network file systems cannot lock
            if sys.platform == "win32":  # which cannot lock a folder, but removes a lock's file afterwards
                stack.enter_context(filelock.FileLock(folder / ".export.lock"))
            else:
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                filelock.lock_descriptor(descriptor)
        yield


def name_on_disk(name: str) -> str:
    """Windows allows no ":" in a name, so there hosts/HOST:PORT is hosts/HOST+PORT."""
    return name.replace(":", "+") if sys.platform == "win32" else name


def name_in_release(name: str) -> str:
    """A release has the same names, and so the same id, on every system. No host's name holds a "+"."""
    return name.replace("+", ":")
