"""Real servers for the tests. A missing one skips its tests, or fails them in CI."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

INSTALLED_BY_CI = Path(__file__).parents[1] / ".services" / "bin"


def program(*names):
    path = os.pathsep.join([os.environ["PATH"], str(INSTALLED_BY_CI)])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    report = pytest.fail if os.environ.get("CI") else pytest.skip
    return report(f"{names[0]} is not on PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Service:
    """A server process on a loopback port."""

    def __init__(self, command, port, **popen):
        self.command, self.port, self.popen = [str(part) for part in command], port, popen

    def start(self):
        self.process = subprocess.Popen(self.command, **{"stdout": subprocess.DEVNULL, **self.popen})
        wait_until(lambda: is_listening(self.port) or self.process.poll() is not None, self.command[0])
        assert self.process.poll() is None, f"{self.command[0]} exited with {self.process.returncode}"
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


def mongod(folder, *flags):
    port = free_port()
    command = [program("mongod"), "--dbpath", folder, "--port", port, "--bind_ip", "127.0.0.1"]
    return Service([*command, "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", *flags], port)


def redis_server(folder):
    port = free_port()
    return Service([program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--dir", folder], port)
