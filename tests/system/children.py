"""Functions for child processes to call."""

import ctypes
import os
import signal
import subprocess
import sys
import time


def echo(parent, greeting):
    print("A stray line", flush=True)
    parent.send(greeting)
    while (message := parent.receive()) != "bye":
        parent.send(message)
    return 7


def fail(parent):
    raise ValueError("a fault in the child")


def wind_down(parent):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
    try:
        parent.send("ready")
        time.sleep(120)
    finally:
        parent.send("wound down")


def hang(parent, holds_the_gil=False):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parent.send([os.getpid(), subprocess.Popen(["sleep", "120"]).pid])
    (ctypes.PyDLL(None).sleep if holds_the_gil else time.sleep)(120)


def whereabouts(parent):
    import sitecrawl

    parent.send(sitecrawl.__file__)
