"""A pipeline that crashes or hangs its process, in the way that a page's path names."""

import asyncio
import ctypes
import os
import resource
import time

from tests.website import ROOT

HANG_SECONDS = 3
# Python for a server or a worker to run first. Its crawls then have this pipeline, and hang for less long.
PRELUDE = f"""
import sys
sys.path.append({str(ROOT)!r})
from sitecrawl import runner
runner.HANG_SECONDS = {HANG_SECONDS}
start = runner.CrawlProcess
pipelines = {{"ITEM_PIPELINES": {{"tests.service.faults.FaultyPipeline": 50}}}}
runner.CrawlProcess = lambda settings: start(settings | pipelines)
"""


class FaultyPipeline:
    async def process_item(self, item):
        if fault := item.url.partition("/fault/")[2]:
            os.write(2, f"The fault {fault} strikes in {os.getpid()}\n".encode())
            await asyncio.Event().wait() if fault == "wait" else strike(fault)
        return item


def strike(fault):
    match fault:
        case "segfault":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            ctypes.string_at(0)
        case "exit":
            os._exit(7)
        case "spin":
            while True:
                pass
        case "sleep":
            time.sleep(600)
        case "native":  # holds the GIL, so no thread runs
            ctypes.PyDLL(None).sleep(600)
