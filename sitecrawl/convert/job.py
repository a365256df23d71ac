"""One page's extraction, and the worker process that does them."""

import os
import pickle
import struct
import sys

from sitecrawl.convert import Extraction, Payload
from sitecrawl.convert.registry import convert
from sitecrawl.system.tuning import tune_process

MARK = b"\0answer\0"  # starts each answer: anything in a Python process may print
LENGTH = struct.Struct("!Q")


def attempt(payload: Payload) -> Extraction | str:
    """Return the extraction, or what went wrong."""
    try:
        return convert(payload)
    except Exception as error:  # it fails this page and no other
        return repr(error)


def serve() -> None:
    """Answer jobs in order until the input ends, as it does when the crawler dies."""
    if hasattr(os, "nice"):
        os.nice(5)  # the one process that downloads must never wait for a core
    tune_process()
    jobs, results = sys.stdin.buffer, sys.stdout.buffer
    try:
        while True:
            result = pickle.dumps(attempt(pickle.load(jobs)))
            results.write(MARK + LENGTH.pack(len(result)) + result)
            results.flush()
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        os._exit(0)
