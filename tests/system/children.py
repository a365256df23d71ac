"""Functions for child processes to call."""

import ctypes
import os
import subprocess
import sys
import time


def echo(parent):
    print("A stray line", flush=True)
    while (message := parent.recv()) != "bye":
        parent.send(message)
    sys.exit(7)


def fail(parent):
    raise ValueError("a fault in the child")


def hang(parent):
    holds_the_gil = parent.recv()
    parent.send([os.getpid(), subprocess.Popen(["sleep", "120"]).pid])
    (ctypes.PyDLL(None).sleep if holds_the_gil else time.sleep)(120)


def whereabouts(parent):
    import sitecrawl

    parent.send(sitecrawl.__file__)
