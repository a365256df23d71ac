"""Tunes our processes, and starts children that die with their parent and talk to it over a socket.

`multiprocessing.Process` would import the user's script again, and asyncio cannot start a process on the
selector loop that Scrapy uses on Windows. So a child is a plain subprocess.
"""

import gc
import mmap
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

# The child gets our sys.path, because under Scrapyd the project is an egg that is on no other path.
COMMAND = "import sys; sys.path[:] = sys.argv[3:]; from sitecrawl.system.processes import main; main()"
STDERR = 2
M_ARENA_MAX = -8  # for glibc's mallopt


class Child:
    """A process that calls `target`, written "package.module:function", with its Connection to us.

    Our end of that is `socket`, which the caller takes over. The child is in a process group of its own, so
    Ctrl-C reaches only us.
    """

    def __init__(self, target: str) -> None:
        self.socket, theirs = socket.socketpair()
        if sys.platform == "win32":
            theirs.set_inheritable(True)
            inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [theirs.fileno()]})
            apart = {"startupinfo": inherited, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        else:
            apart: dict[str, Any] = {"pass_fds": [theirs.fileno()], "start_new_session": True}
        command = [sys.executable, "-c", COMMAND, target, str(theirs.fileno()), *map(str, sys.path)]
        with theirs:
            # We never write to its standard input. The child dies when that closes, which is when we end.
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=STDERR, **apart)
        self.pid = self._process.pid
        self._closing = threading.Lock()

    @property
    def ending(self) -> str:
        """How the closed child ended, to follow its name in a message."""
        code = self._process.returncode or 0
        return f"was killed by signal {-code}" if code < 0 else f"exited with {code}"

    @property
    def resident_bytes(self) -> int:
        """The memory that the child holds now. Only Linux tells; elsewhere this is 0."""
        try:
            return int(Path(f"/proc/{self.pid}/statm").read_bytes().split()[1]) * mmap.PAGESIZE
        except OSError:
            return 0

    def close(self) -> None:
        """Kill what is left of the child and its own children."""
        with self._closing:
            if self._process.returncode is None:
                with suppress(OSError, AttributeError):  # Windows has no groups to kill
                    os.killpg(self.pid, signal.SIGKILL)
                self._process.kill()
                self._process.communicate()


def main() -> None:
    """The start of a child."""
    tune_process()
    _die_with_parent(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inherited = socket.socket(fileno=int(sys.argv[2]))
    inherited.set_inheritable(False)
    parent = Connection(inherited.dup().detach())
    inherited.detach()  # left open, so the parent sees the socket close only once the exit code is known
    pkgutil.resolve_name(sys.argv[1])(parent)


def _die_with_parent(lifeline: int) -> None:
    """Kill our process group when this pipe closes. Only the parent holds its other end."""
    if sys.platform == "linux":
        import fcntl

        # The thread below cannot run while native code holds the GIL, so have the kernel kill our group too.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=_die_when_closed, args=[lifeline], daemon=True).start()


def _die_when_closed(lifeline: int) -> NoReturn:
    os.read(lifeline, 1)
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def tune_process() -> None:
    """For a process that is all ours. Call this before the heavy imports, and before any thread starts."""
    # By default the garbage collector would go through all the requests in flight every few pages.
    gc.set_threshold(30_000, 5, 10)
    # glibc reserves 64 MB of address space for each thread, which a `ulimit -v` would count against us.
    _call_glibc("mallopt", M_ARENA_MAX, 1)


def release_memory() -> None:
    """Give the system back what a large job has freed."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        if function := getattr(ctypes.CDLL(None), name, None):
            function(*arguments)
