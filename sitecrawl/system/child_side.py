"""What a child process does around its function. `processes` has the parent's side."""

import os
import pkgutil
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import NoReturn

from sitecrawl.system.channels import Channel
from sitecrawl.system.tuning import tune_process

Target = str | Callable[..., int | None]


def main() -> NoReturn:
    """The start of a new interpreter, whose standard input is the lifeline."""
    tune_process()
    _die_with_parent(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    parent = Channel(connection)
    try:
        sys.exit(_call(parent, *parent.receive()))
    finally:
        connection.detach()  # it stays open to the very end, so that its closing means "has exited"


def run_forked(
    connection: socket.socket, lifeline: int, target: Target, arguments: Sequence[object]
) -> NoReturn:
    code = 1
    try:
        os.setsid()
        _die_with_parent(lifeline)
        code = _call(Channel(connection), target, arguments)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)  # never return into the parent's code


def _call(parent: Channel, target: Target, arguments: Sequence[object]) -> int:
    function = pkgutil.resolve_name(target) if isinstance(target, str) else target
    return int(function(parent, *arguments) or 0)


def _die_with_parent(lifeline: int) -> None:
    """The parent holds the other end of this pipe, and the system closes that when the parent ends."""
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
