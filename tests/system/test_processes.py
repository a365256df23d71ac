"""Child processes: their messages, and how they end."""

import os
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

import pytest

from sitecrawl.system.processes import Child
from tests.services import is_running
from tests.system.windows import like_windows  # noqa: F401

ROOT = Path(__file__).parents[2]
MESSAGES = [None, {"a": 1}, b"x" * 3_000_000, ""]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def named(function):
    return f"tests.system.children:{function}"


def all_end(pids):
    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(is_running, pids))


def script(tmp_path, text, **popen):
    """Start a script that has no __main__ guard."""
    path = tmp_path / "script.py"
    path.write_text(f"import sys, time\nsys.path.append({str(ROOT)!r})\n{text}")
    return subprocess.Popen([sys.executable, path], stdout=subprocess.PIPE, text=True, cwd=tmp_path, **popen)


@contextmanager
def started(function):
    with closing(Child(named(function))) as child, Connection(child.socket.detach()) as connection:
        yield child, connection


def test_messages_go_both_ways_and_stray_output_to_stderr(capfd):
    with started("echo") as (child, connection):
        for message in MESSAGES:
            connection.send(message)
            assert connection.recv() == message
        assert child.resident_bytes > 1_000_000
        connection.send("bye")
        with pytest.raises(EOFError):
            connection.recv()
    assert child.ending == "exited with 7"
    assert capfd.readouterr() == ("", "A stray line\n")


def test_a_child_can_be_closed_at_once_and_twice():
    with started("echo") as (child, _):
        child.close()
    assert not is_running(child.pid)


@pytest.mark.usefixtures("like_windows")
def test_it_needs_nothing_that_windows_lacks():
    with started("echo") as (child, connection):
        connection.send("hello")
        assert connection.recv() == "hello"
    assert not is_running(child.pid)


def test_an_exception_ends_the_child_with_its_traceback(capfd):
    with started("fail") as (child, connection), pytest.raises(EOFError):
        connection.recv()
    assert child.ending == "exited with 1"
    assert "a fault in the child" in capfd.readouterr().err


def test_a_child_is_killed_with_its_own_children():
    with started("hang") as (child, connection):
        connection.send(True)
        pids = connection.recv()
    assert all_end(pids)
    assert child.ending == "was killed by signal 9"


PARENT = """
from multiprocessing.connection import Connection
from sitecrawl.system.processes import Child
child = Child("tests.system.children:hang")
connection = Connection(child.socket.detach())
connection.send({holds_the_gil})
try:
    print(*connection.recv(), flush=True)
    time.sleep(120)
except KeyboardInterrupt:
    if not connection.poll(0.2):
        print("it lives on")
"""


def test_a_child_dies_with_its_parent_even_in_native_code(tmp_path):
    with script(tmp_path, PARENT.format(holds_the_gil=True)) as parent:
        pids = parent.stdout.readline().split()
        parent.kill()
    assert len(pids) == 2
    assert all_end(pids)


def test_a_child_dies_with_its_parent_without_the_help_of_linux(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os, sys; del os.killpg; sys.platform = 'other'")
    env = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    with script(tmp_path, PARENT.format(holds_the_gil=False), env=env) as parent:
        child, grandchild = parent.stdout.readline().split()
        parent.kill()
    os.kill(int(grandchild), signal.SIGKILL)
    assert all_end([child])


def test_ctrl_c_reaches_only_the_parent(tmp_path):
    def like_a_terminal():
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with script(tmp_path, PARENT.format(holds_the_gil=False), preexec_fn=like_a_terminal) as parent:
        parent.stdout.readline()
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.read() == "it lives on\n"


def test_the_child_runs_from_the_egg_of_its_parent(tmp_path):
    with zipfile.ZipFile(egg := tmp_path / "project.egg", "w") as archive:
        for path in [ROOT / "sitecrawl/__init__.py", *ROOT.glob("sitecrawl/system/*.py")]:
            archive.write(path, path.relative_to(ROOT))
    text = f"""
sys.path.insert(0, {str(egg)!r})
from sitecrawl.system.processes import Child
from multiprocessing.connection import Connection
child = Child({named("whereabouts")!r})
print(Connection(child.socket.detach()).recv())
"""
    with script(tmp_path, text) as parent:
        assert parent.stdout.read().startswith(str(egg))
