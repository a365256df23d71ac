"""`sitecrawl crawl FOLDER`: a crawl for each site file, several at once, each in a process of its own."""

import asyncio
import signal
from collections import defaultdict
from pathlib import Path
from typing import Any

from sitecrawl.cli import many
from sitecrawl.config import Options, load_options, site_of
from sitecrawl.config.sitefile import site_files
from sitecrawl.errors import Exit, UsageError
from sitecrawl.library.crawling import ChildCrawl, Json
from sitecrawl.run.session import check_options

AT_ONCE = 4


def crawl_folder(folder: Path, arguments: dict[str, Any], settings: dict[str, Any]) -> Exit:
    stop = asyncio.Event()
    crawls = [ChildCrawl(arguments | {"config": file}, settings, stop=stop) for file in site_files(folder)]
    sites = [load_options(crawl.arguments) for crawl in crawls]
    _check(sites)
    reports = asyncio.run(_crawl_all(crawls, sites, stop))
    many.print_table(reports)
    return many.worst_exit(reports)


def _check(sites: list[Options]) -> None:
    """Find every usage error before the first site starts."""
    for options in sites:
        if not options.url:
            raise UsageError(f"{options.config}: spec.url is required")
        try:
            check_options(options)
        except UsageError as error:
            raise UsageError(f"{options.config}: {error}") from None
    many.check_names(sites)


async def _crawl_all(crawls: list[ChildCrawl], sites: list[Options], stop: asyncio.Event) -> list[Json]:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop.set))
    slots = asyncio.Semaphore(AT_ONCE)
    hosts: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # two crawls would double a host's load

    async def in_turn(crawl: ChildCrawl, options: Options) -> Json:
        async with hosts[_host(options)], slots:
            report = await crawl.report(options)
        many.announce(report, options)
        return report

    return await asyncio.gather(*(in_turn(*each) for each in zip(crawls, sites, strict=True)))


def _host(options: Options) -> str:
    return site_of(options.url or "")
