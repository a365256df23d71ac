"""A `Popen` that forks Python programs from a warm process (warm.py), which saves each over a second."""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

MESSAGE_BYTES = 2**18
address = None  # of the warm process, once there is one
_warm_process = None
_FIRST_ENVIRONMENT = dict(os.environ)  # before any test changes it


class Popen(subprocess.Popen):
    """Starts a command as usual if it is `cold`, is not Python, or needs an interpreter of another kind."""

    def __init__(self, command, *, cold=False, **how):
        command = list(map(str, command))
        self._is_forked = not cold and _can_fork(command, how.get("env") or os.environ)
        self._how = how
        super().__init__(command, **how)

    def _execute_child(self, command, *details):
        """Popen has no public hook between making the pipes and starting the process."""
        if not self._is_forked:
            return super()._execute_child(command, *details)
        pipes = stdin, _, _, stdout, _, stderr = details[9:15]
        files = {number: number if end == -1 else end for number, end in enumerate([stdin, stdout, stderr])}
        files |= {number: number for number in self._how.get("pass_fds", ())}
        program = {
            "arguments": command[1:],
            "numbers": list(files),
            "cwd": str(Path(self._how.get("cwd") or ".").absolute()),
            "env": {name: str(value) for name, value in (self._how.get("env") or os.environ).items()},
            "new_session": self._how.get("start_new_session", False),
        }
        self._connection = _connect()
        socket.send_fds(self._connection, [json.dumps(program).encode()], list(files.values()))
        self.pid = int(self._connection.recv(MESSAGE_BYTES))
        return self._close_pipe_fds(*pipes)

    def poll(self):
        return self._exit_code(0) if self._is_forked else super().poll()

    def wait(self, timeout=None):
        if not self._is_forked:
            return super().wait(timeout)
        if self._exit_code(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def _exit_code(self, timeout):
        if self.returncode is None and select.select([self._connection], [], [], timeout)[0]:
            with self._connection:
                self.returncode = int(self._connection.recv(MESSAGE_BYTES))
        return self.returncode


# Takes the place of `subprocess` in sitecrawl.system.processes, so that the product's children are warm too.
SUBPROCESS = SimpleNamespace(Popen=Popen, PIPE=subprocess.PIPE)


def _can_fork(command, env):
    def read_at_startup(variables):
        return {name: value for name, value in variables.items() if name.startswith(("PYTHON", "LC_"))}

    return (
        sys.platform == "linux"
        and command[0] == sys.executable
        and (command[1] in ("-m", "-c") or command[1].endswith(".py"))
        and read_at_startup(env) == read_at_startup(_FIRST_ENVIRONMENT)
    )


def _connect():
    global address, _warm_process
    if address is None:
        address = str(Path(tempfile.mkdtemp(prefix="sitecrawl-"), "warm"))
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(address)
            listener.listen()
            _warm_process = subprocess.Popen(
                [sys.executable, "-m", "tests.warm", str(listener.fileno())],
                cwd=Path(__file__).parents[1],
                env=_FIRST_ENVIRONMENT,
                stdin=subprocess.PIPE,  # it ends when this closes
                pass_fds=[listener.fileno()],
            )
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect(address)
    return connection
