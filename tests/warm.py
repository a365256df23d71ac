"""A process that has done a crawl's imports, and runs in a fork of itself what forking.py asks for."""

import atexit
import fcntl
import gc
import json
import os
import pkgutil
import runpy
import select
import shutil
import signal
import socket
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tests import forking

PACKAGES = [
    "audit",
    "cli",
    "extensions",
    "middlewares",
    "pipelines",
    "release",
    "report",
    "runner",
    "site",
    "spiders",
]
COMPONENTS = ["DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS", "ITEM_PIPELINES"]
MODULES = [
    "scrapy.core.scheduler",
    "scrapy.pqueues",
    "scrapy.resolver",
    "scrapy.squeues",
    "twisted.internet.asyncioreactor",
    "uvloop",
    "sitecrawl.store.mongo",
    "scrapy.cmdline",
    "scrapy.commands.crawl",
    "scrapy.dupefilters",
    "scrapy.logformatter",
    "scrapy.statscollectors",
    "sitecrawl.search.remote.azure",
    "sitecrawl.service.app",
    "sitecrawl.settings",
]


def warm_up():
    with warnings.catch_warnings(action="ignore"):  # as the store imports it
        import_module("pymongo")
    from scrapy.settings import Settings
    from scrapy.utils.misc import load_object

    from sitecrawl import components, extract
    from sitecrawl.config.values import Section
    from sitecrawl.report import templates
    from sitecrawl.system import processes

    for package in (import_module(f"sitecrawl.{name}") for name in PACKAGES):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for name in MODULES:
        import_module(name)
    for name in ("base", "report", "overview", "overview_row"):
        templates._environment().get_template(f"{name}.html")
    for section in Section.__subclasses__():  # pydantic would build each on its first use
        section.model_rebuild()
    Settings().copy()
    settings = Settings()
    components.install(settings, components.DOWNLOADING)
    components.install(settings, components.CRAWLING)
    for name in COMPONENTS:
        for path in filter(lambda path: settings.getwithbase(name)[path], settings.getwithbase(name)):
            load_object(path)
    extract("<title>Warm</title><p>This loads the model.", "https://example.com/")
    gc.freeze()  # or each fork's collector would touch, and so copy, all these objects
    processes.subprocess = forking.SUBPROCESS


def serve(listener):
    """Tell each caller its fork's id, and later its exit code. Returns only in a fork, with its request."""
    callers = {}  # by the id of their fork
    woken, waker = os.pipe2(os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker)
    while sys.stdin not in (ready := select.select([listener, woken, sys.stdin], [], [])[0]):
        if woken in ready:
            os.read(woken, 1024)
            report_exits(callers)
            continue
        caller, _ = listener.accept()
        message, files, *_ = socket.recv_fds(caller, forking.MESSAGE_BYTES, 16)
        if not message:  # it was killed
            continue
        if not (pid := os.fork()):
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            close(woken, waker, *(each.detach() for each in (listener, caller, *callers.values())))
            return json.loads(message), files
        close(*files)
        callers[pid] = caller
        tell(caller, pid)
    shutil.rmtree(Path(forking.address).parent)
    return os._exit(0)


def report_exits(callers):
    while callers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        pid, status = ended
        with callers.pop(pid) as caller:
            tell(caller, os.waitstatus_to_exitcode(status))


def tell(caller, number):
    with suppress(ConnectionError):  # tests kill crawls, and those are callers too
        caller.send(b"%d" % number)


def close(*files):
    for file in files:
        os.close(file)


def move_in(files, numbers, cwd, env, new_session):
    """Take on what a new process would have inherited."""
    if new_session:
        os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    out_of_the_way = [fcntl.fcntl(file, fcntl.F_DUPFD, max(*files, *numbers) + 1) for file in files]
    close(*files)
    for file, number in zip(out_of_the_way, numbers, strict=True):
        os.dup2(file, number)
    close(*out_of_the_way)
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)


def interpret(first, *rest):
    """Do what `python` does with these arguments."""
    sys.path[0] = str(Path.cwd() if first.startswith("-") else Path(first).absolute().parent)
    if first == "-m":
        sys.argv = list(rest)
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv, sys.modules["__main__"] = [first, *rest[1:]], ModuleType("__main__")
        exec(rest[0], vars(sys.modules["__main__"]))
    else:
        sys.argv = [first, *rest]
        runpy.run_path(first, run_name="__main__")


def main():
    code = 1

    @atexit.register  # the first to be registered is the last to run
    def skip_the_teardown_of_every_module():
        with suppress(OSError, ValueError):
            sys.stderr.flush()
            sys.stdout.flush()
        os._exit(code)

    listener = socket.socket(fileno=int(sys.argv[1]))
    forking.address = listener.getsockname()
    gc.disable()
    warm_up()
    gc.enable()
    program, files = serve(listener)
    arguments = program.pop("arguments")
    move_in(files, **program)
    try:
        interpret(*arguments)
        code = 0
    except SystemExit as ending:
        code = 1 if isinstance(ending.code, str) else int(ending.code or 0)
        raise


if __name__ == "__main__":
    main()
