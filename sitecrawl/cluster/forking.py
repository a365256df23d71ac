"""A process for each turn, because a reactor runs only once. Forking spares each of them the imports."""

import gc
import logging
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import TypeVar

from scrapy.settings import Settings
from scrapy.utils.misc import load_object

from sitecrawl.addon import components
from sitecrawl.convert.html import extract
from sitecrawl.errors import SitecrawlError
from sitecrawl.run.finish import describe
from sitecrawl.system.channels import Channel
from sitecrawl.system.processes import Child

logger = logging.getLogger(__name__)

T = TypeVar("T")

TICK_SECONDS = 0.5
COMPONENTS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS", "ITEM_PIPELINES")
IMPORTED_LATE = (
    "sitecrawl.store.mongo",
    "sitecrawl.middlewares.handler",
    "scrapy.core.scheduler",
    "scrapy.pqueues",
    "scrapy.resolver",
    "scrapy.squeues",
    "twisted.internet.asyncioreactor",
    "uvloop",
)


def warm_up() -> None:
    """Import what a crawl needs, without starting a reactor, a thread or a connection."""
    settings = Settings()
    components.install(settings, components.DOWNLOADING)
    components.install(settings, components.CRAWLING)
    for name in COMPONENTS:
        _load(path for path, order in settings.getwithbase(name).items() if order is not None)
    _load(settings.getlist("RETRY_EXCEPTIONS"))
    for module in filter(find_spec, IMPORTED_LATE):
        import_module(module)
    extract("<title>Warm</title><p>This loads the model.", "https://example.com/")
    gc.freeze()  # or each child's collector would touch, and so copy, all these objects


def in_child(work: Callable[[], T], tick: Callable[[], None]) -> T:
    """Return what `work` does in a child, which dies with this process or when `tick` raises."""
    with Child(_serve, work, fork=True) as child:
        while True:
            try:
                answer: T | SitecrawlError = child.receive(TICK_SECONDS)
                break
            except EOFError:
                message = "the crawl's process died: see the worker's log and its memory limit"
                raise SitecrawlError(message) from None
            except TimeoutError:
                tick()
    if isinstance(answer, SitecrawlError):
        raise answer
    return answer


def _load(paths: Iterable[str]) -> None:
    for path in paths:
        load_object(path)


def _serve(worker: Channel, work: Callable[[], object]) -> None:
    try:
        answer = work()
    except Exception as error:
        if not isinstance(error, SitecrawlError | OSError):
            logger.exception("Internal error")
        answer = SitecrawlError(describe(error))  # not every exception can be pickled
    worker.send(answer)
