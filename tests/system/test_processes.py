"""Child processes: their messages, and how they end."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
import uvloop

from sitecrawl.system.channels import Inbox, encode
from sitecrawl.system.processes import AsyncChild, Child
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


async def talk():
    with AsyncChild(named("echo"), "hello") as child:
        for message in [*MESSAGES, "bye"]:
            child.send(message)
        return [message async for message in child], child


def test_messages_survive_any_split():
    chance = random.Random(1)
    messages = [chance.randbytes(chance.randrange(40)) for _ in range(200)]
    data, inbox, taken = b"".join(map(encode, messages)), Inbox(), []
    while data:
        size = chance.randrange(1, 90)
        inbox.feed(data[:size])
        data = data[size:]
        while inbox:
            taken.append(inbox.take())
    assert taken == messages


@pytest.mark.parametrize("fork", [False, True])
def test_messages_go_both_ways(fork):
    with Child(named("echo"), "a secret", fork=fork) as child:
        assert child.receive() == "a secret"
        assert b"a secret" not in Path(f"/proc/{child.pid}/cmdline").read_bytes()
        with pytest.raises(TimeoutError):
            child.receive(0.01)
        for message in MESSAGES:
            child.send(message)
            assert child.receive() == message
        child.send("bye")
        assert list(child) == []
    assert child.ending == "exited with 7"


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_messages_go_both_ways_in_an_event_loop(run, capfd):
    messages, child = run(talk())
    assert (messages, child.exit_code) == (["hello", *MESSAGES], 7)
    assert capfd.readouterr() == ("", "A stray line\n")


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_a_child_can_be_closed_at_once(run, caplog):
    async def start_and_close():
        with AsyncChild(named("echo"), "hello") as child:
            child.send("unread")
        await asyncio.sleep(0.01)
        return [message async for message in child]

    assert run(start_and_close()) == []
    assert not caplog.records


@pytest.mark.usefixtures("like_windows")
def test_it_needs_nothing_that_windows_lacks():
    assert asyncio.run(talk())[0] == ["hello", *MESSAGES]
    with Child(named("echo"), "hello") as child:
        child.receive()
    assert not is_running(child.pid)


def test_an_exception_ends_the_child_with_its_traceback(capfd):
    with Child(named("fail")) as child:
        assert list(child) == []
    assert child.exit_code == 1
    assert "a fault in the child" in capfd.readouterr().err


def test_a_stopped_child_may_wind_down():
    with Child(named("wind_down")) as child:
        child.receive()
        child.stop(60)
        assert list(child) == ["wound down"]
    assert child.exit_code == 3


def test_a_child_that_will_not_stop_is_killed_with_its_own_children():
    with Child(named("hang")) as child:
        pids = child.receive()
        child.stop(0.05)
        assert list(child) == []
        assert all_end(pids)
    assert child.ending == "was killed by signal 9"


PARENT = """
from sitecrawl.system.processes import Child
child = Child("tests.system.children:hang", {holds_the_gil}, fork={fork})
try:
    print(*child.receive(), flush=True)
    time.sleep(120)
except KeyboardInterrupt:
    try:
        child.receive(0.2)
    except TimeoutError:
        print("it lives on")
"""


@pytest.mark.parametrize("fork", [False, True])
def test_a_child_dies_with_its_parent_even_in_native_code(tmp_path, fork):
    with script(tmp_path, PARENT.format(holds_the_gil=True, fork=fork)) as parent:
        pids = parent.stdout.readline().split()
        parent.kill()
    assert len(pids) == 2
    assert all_end(pids)


def test_a_child_dies_with_its_parent_without_the_help_of_linux(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os, sys; del os.killpg; sys.platform = 'other'")
    env = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    with script(tmp_path, PARENT.format(holds_the_gil=False, fork=False), env=env) as parent:
        child, grandchild = parent.stdout.readline().split()
        parent.kill()
    os.kill(int(grandchild), signal.SIGKILL)
    assert all_end([child])


def test_ctrl_c_reaches_only_the_parent(tmp_path):
    def like_a_terminal():
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with script(
        tmp_path, PARENT.format(holds_the_gil=False, fork=False), preexec_fn=like_a_terminal
    ) as parent:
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
print(Child({named("whereabouts")!r}).receive())
"""
    with script(tmp_path, text) as parent:
        assert parent.stdout.read().startswith(str(egg))
