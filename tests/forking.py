"""Runs `sitecrawl` in a fork of a process that has done its imports, which saves a second each time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

AVAILABLE = "forkserver" in multiprocessing.get_all_start_methods()
PRELOADED = [
    "sitecrawl.store.mongo",
    "sitecrawl.cli.crawl",
    "sitecrawl.spiders.launch",
    "sitecrawl.spiders.sitemap",
    "sitecrawl.middlewares.handler",
    "sitecrawl.pipelines.content",
    "sitecrawl.pipelines.lifetime",
    "sitecrawl.extensions.feeds",
    "sitecrawl.extensions.telemetry",
    "sitecrawl.release.generate",
    "scrapy.core.scheduler",
    "scrapy.spidermiddlewares.referer",
    "twisted.internet.asyncioreactor",
    __name__,
]


def run_forked(arguments, cwd, meanwhile=lambda process: None):
    """`meanwhile` gets the running process, and may stop it."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        for path in streams:
            path.touch()
        process = context.Process(target=_main, args=(arguments, cwd, dict(os.environ), streams))
        process.start()
        meanwhile(process)
        process.join(240)
        process.kill()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(path.read_text() for path in streams)
        )


def _main(arguments, cwd, environ, streams):
    from sitecrawl.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environ)
    for descriptor, path in enumerate(streams, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.exit(main(arguments))
