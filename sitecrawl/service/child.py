"""The process of one job. It reads options from standard input, and writes JSON lines to standard output."""

import os
import pickle
import signal
import sys
import threading

from sitecrawl.system.tuning import tune_process


def main() -> None:
    tune_process()
    arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_die_with_the_server, daemon=True).start()
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # a stray print must not pass for a message

    from sitecrawl.service.reporter import crawl  # slow, so only now that the server is watched

    sys.exit(crawl(arguments, channel))


def _die_with_the_server() -> None:
    """The server keeps our input open. However it ends, the kernel closes that."""
    while os.read(0, 1):
        pass
    os.killpg(os.getpid(), signal.SIGKILL)
