"""Real workers on a real Redis and MongoDB."""

import os
import re
import signal
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from sitecrawl.cluster import submit
from sitecrawl.config import load_options
from tests import forking
from tests.services import is_running, wait_until
from tests.website import ROOT, run, sitecrawl

REDELIVERY_SECONDS = 6
# `sitecrawl`, with the tests' own spider for the steps.
PROGRAM = f"""
import sys
sys.path.append({str(ROOT)!r})
from sitecrawl import cli
from sitecrawl.cluster import worker
worker.STEP_SPIDER = "tests.cluster.spider.WatchedSpider"
sys.exit(cli.main())
"""


class Worker:
    def __init__(self, cluster, *flags, env=None, cold=False, prelude=""):
        self.home = cluster.folder / f"worker-{len(cluster.workers)}"
        self.home.mkdir()
        self._log = self.home.with_suffix(".log")
        with self._log.open("w") as log:
            self.process = forking.Popen(
                [
                    sys.executable,
                    "-c",
                    prelude + PROGRAM,
                    "worker",
                    "--redelivery-seconds",
                    REDELIVERY_SECONDS,
                    *flags,
                ],
                cold=cold,
                env=os.environ | cluster.env | (env or {}),
                cwd=self.home,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log(self):
        return self._log.read_text()

    def wait_until_ready(self):
        wait_until(lambda: "Ready" in self.log() or self.process.poll() is not None, "a worker")
        assert self.process.poll() is None, self.log()

    def pages(self):
        """How many pages it checked in each of its turns."""
        return [int(count) for count in re.findall(r"checked (\d+) pages", self.log())]

    def processes(self):
        """The living processes that it started, each with its parent. They share its working folder."""
        found = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, parent = stat.read_text().rpartition(")")[2].split()[:2]
                if state != "Z" and (stat.parent / "cwd").samefile(self.home):
                    found[int(stat.parent.name)] = int(parent)
        return found

    def crawls(self):
        """The id of the process of each turn that is under way."""
        log = self.log()
        began, ended = (Counter(re.findall(rf"A turn {event} in (\d+)", log)) for event in ("began", "ended"))
        return [int(pid) for pid in (began - ended).elements() if is_running(pid)]

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Cluster:
    def __init__(self, folder, broker, store):
        self.folder, self.broker, self.store = folder, broker, store
        self.env = {"SITECRAWL_BROKER": broker, "SITECRAWL_STORE": store}
        self.workers = []

    def start(self, count=1, *flags, env=None, cold=False, prelude=""):
        for _ in range(count):
            self.workers.append(Worker(self, *flags, env=env, cold=cold, prelude=prelude))
        for worker in self.workers[-count:]:
            worker.wait_until_ready()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            print(worker.log())
        assert not any("Traceback" in worker.log() for worker in self.workers)
        assert not any(any(worker.home.iterdir()) for worker in self.workers), "a worker wrote a file"

    def submit(self, website, start="/sitemap.xml", **options):
        options = {"url": website.url(start), "throttle_milliseconds": 0, **options}
        return submit(load_options(options, environ=self.env))

    def cli(self, *arguments, expect=0):
        return run(sitecrawl(*arguments, "--broker", self.broker, "--store", self.store), expect=expect)


def report_of(submission):
    return wait_until(submission.report, "the run to end")
