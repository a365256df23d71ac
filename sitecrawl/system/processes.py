"""The one way to run a child process: it calls a function, and messages go both ways.

`multiprocessing` would import the user's script again, and asyncio cannot start a process on the selector
loop that Scrapy uses on Windows. So this starts a plain subprocess, and talks to it over a socket.
"""

import mmap
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from sitecrawl.system import child_side
from sitecrawl.system.async_channel import AsyncChannel
from sitecrawl.system.channels import Channel

# The path is handed over because under Scrapyd the project is an egg that only this process knows.
COMMAND = "import sys; sys.path[:] = sys.argv[2:]; from sitecrawl.system.child_side import main; main()"
STOP_SIGNAL = getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM)  # on Windows, SIGTERM cannot be caught
STDERR = 2


class BaseChild:
    """A process that calls `target(parent: Channel, *arguments)`, and exits with the code that it returns.

    `target` is written "package.module:function". The arguments are pickled, and never on the command line.
    The child is in a process group of its own, so Ctrl-C reaches only us. It dies when we do.

    With `fork`, the child is a copy of this process, which spares it the imports, and `target` may be any
    function. That is safe only in a process with no other threads.
    """

    def __init__(
        self,
        target: str | Callable[..., int | None],
        *arguments: object,
        env: Mapping[str, str] | None = None,
        fork: bool = False,
    ) -> None:
        self.exit_code: int | None = None  # known after `close`; negative for a signal
        self._killer: threading.Timer | None = None
        ours, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()  # never written to: it closes when we end, however we end
        self._connection = ours
        try:
            self._process: subprocess.Popen[bytes] | _Fork
            if not fork:
                self._process = _spawn(theirs, lifeline, env)
            elif pid := os.fork():
                self._process = _Fork(pid)
            else:
                self._let_go()
                child_side.run_forked(theirs, lifeline, target, arguments)
        except OSError:
            self._let_go()
            raise
        finally:
            theirs.close()
            os.close(lifeline)
        self.pid = self._process.pid
        if not fork:
            try:
                Channel(ours).send((target, arguments))
            except BaseException:
                BaseChild.close(self)
                ours.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def ending(self) -> str:
        """How the closed child ended, to follow its name in a message."""
        code = self.exit_code or 0
        return f"was killed by signal {-code}" if code < 0 else f"exited with {code}"

    @property
    def resident_bytes(self) -> int:
        """The memory that the child holds now. Only Linux tells; elsewhere this is 0."""
        try:
            return int(Path(f"/proc/{self.pid}/statm").read_bytes().split()[1]) * mmap.PAGESIZE
        except OSError:
            return 0

    def stop(self, grace_seconds: float = 5) -> None:
        """Ask the child to wind down, and kill it if it takes too long. Its messages can still be read."""
        if self.exit_code is None and not self._killer:
            with suppress(OSError):
                os.kill(self.pid, STOP_SIGNAL)
            self._killer = threading.Timer(grace_seconds, self._kill)
            self._killer.daemon = True
            self._killer.start()

    def close(self) -> None:
        """Kill what is left of the child and its own children."""
        if self.exit_code is None:
            if self._killer:
                self._killer.cancel()
            self._kill()
            self.exit_code = self._process.wait()
            os.close(self._lifeline)

    def _kill(self) -> None:
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        with suppress(OSError):  # Windows has no groups to kill, and a fork may not have made its own yet
            self._process.kill()

    def _let_go(self) -> None:
        self._connection.close()
        os.close(self._lifeline)


class Child(BaseChild):
    """A child for code that may block. Iterating gives its messages until it ends."""

    def __init__(self, target: str | Callable[..., int | None], *arguments: object, **how: Any) -> None:
        super().__init__(target, *arguments, **how)
        channel = Channel(self._connection)
        self.send, self.receive = channel.send, channel.receive

    def __iter__(self) -> Iterator[Any]:
        with suppress(EOFError):
            while True:
                yield self.receive()

    def close(self) -> None:
        super().close()
        self._connection.close()


class AsyncChild(BaseChild):
    """A child for the running event loop. Iterating gives its messages until it ends."""

    def __init__(self, target: str, *arguments: object, env: Mapping[str, str] | None = None) -> None:
        super().__init__(target, *arguments, env=env)
        self._channel = AsyncChannel(self._connection)
        self.send, self.receive = self._channel.send, self._channel.receive

    async def __aiter__(self) -> AsyncIterator[Any]:
        with suppress(EOFError):
            while True:
                yield await self.receive()

    def close(self) -> None:
        super().close()
        self._channel.close()


class _Fork:
    """What we need of `Popen`, for a forked child."""

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def _spawn(
    connection: socket.socket, lifeline: int, env: Mapping[str, str] | None
) -> subprocess.Popen[bytes]:
    handle = connection.fileno()
    if sys.platform == "win32":
        connection.set_inheritable(True)
        inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        apart = {"startupinfo": inherited, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        apart: dict[str, Any] = {"pass_fds": [handle], "start_new_session": True}
    command = [sys.executable, "-c", COMMAND, str(handle), *map(str, sys.path)]
    return subprocess.Popen(command, stdin=lifeline, stdout=STDERR, env=env, **apart)
