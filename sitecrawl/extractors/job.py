"""One page's extraction, and the worker process that does them."""

import os
import pickle
import re
import struct
import sys
from collections.abc import Sequence
from typing import NamedTuple

from sitecrawl.content import Extraction, decode, extract
from sitecrawl.tuning import tune_process

MARK = b"\0answer\0"  # starts each answer: anything in a Python process may print
LENGTH = struct.Struct("!Q")
HEADING = re.compile(r"^#{1,6}[ \t]+(.{1,300})", re.MULTILINE)


class Job(NamedTuple):
    body: bytes
    content_type: str
    url: str
    is_text: bool
    keep: Sequence[str]
    remove: Sequence[str]
    agent: str

    def run(self) -> Extraction | str:
        """Return the extraction, or what went wrong."""
        try:
            text = decode(self.body, self.content_type)
            if self.is_text:
                return _as_it_is(text)
            return extract(text, self.url, keep=self.keep, remove=self.remove, agent=self.agent)
        except Exception as error:  # it fails this page and no other
            return repr(error)


def _as_it_is(text: str) -> Extraction:
    heading = HEADING.search(text, 0, 2000)
    return Extraction(markdown=text.replace("\0", ""), title=heading[1].strip(" #\r") if heading else "")


def serve() -> None:
    """Answer jobs in order until the input ends, as it does when the crawler dies."""
    if hasattr(os, "nice"):
        os.nice(5)  # the one process that downloads must never wait for a core
    tune_process()
    jobs, results = sys.stdin.buffer, sys.stdout.buffer
    try:
        while True:
            result = pickle.dumps(pickle.load(jobs).run())
            results.write(MARK + LENGTH.pack(len(result)) + result)
            results.flush()
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        os._exit(0)
