"""Runs one of our spiders in this process, for `scrapy crawl` and the `sitecrawl` command alike."""

import asyncio
import logging
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcessBase
from scrapy.settings import SETTINGS_PRIORITIES, Settings
from twisted.internet.defer import Deferred

from sitecrawl.addon import Addon
from sitecrawl.errors import Exit, SitecrawlError, UsageError
from sitecrawl.extensions.feeds import has_failed_feed
from sitecrawl.report.summary import summarize
from sitecrawl.report.totals import Report

# These loggers repeat, less clearly, what the outcome of the URL says.
ECHOES = "scrapy.core.downloader.handlers."
SUMMARY_LEVELS = {Exit.OK: logging.INFO, Exit.FAILED: logging.ERROR}


class _CurrentStderr:
    """The progress bar replaces sys.stderr, to print above itself."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


def speak_plainly(settings: Settings) -> None:
    """Unless the user has set up logging, show our own few lines in place of Scrapy's stream."""
    if log_file := settings["LOG_FILE"]:
        try:
            Path(log_file).open("a").close()
        except OSError as error:
            raise UsageError(f"cannot write the log {log_file}: {error.strerror}") from None
    if any(
        (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["default"]
        for name in ("LOG_LEVEL", "LOG_ENABLED")
    ):
        return
    if log_file:
        settings.set("LOG_LEVEL", "INFO", "command")
        return
    plain = {"LOG_INSTALL_ROOT_HANDLER": False, "LOG_VERSIONS": [], "SITECRAWL_PROGRESS_BAR": True}
    settings.setdict(plain, "command")
    handler = logging.StreamHandler(_CurrentStderr())
    handler.addFilter(lambda record: not record.name.startswith(ECHOES))
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("sitecrawl"))
    logging.basicConfig(format="%(message)s", handlers=[handler], level=logging.WARNING)
    logging.getLogger("sitecrawl").setLevel(logging.WARNING if sys.stderr.isatty() else logging.INFO)


def run_spider(
    spider: type[Spider],
    arguments: Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    prepare: Callable[[Crawler], None] = lambda _: None,
) -> Spider:
    """Run a spider with the project's settings. A process can do this once."""
    settings = Settings()
    settings.setmodule("sitecrawl.settings", "project")
    settings.setdict(dict(overrides or {}), "cmdline")
    speak_plainly(settings)
    process = AsyncCrawlerProcess(settings)
    prepare(crawler := process.create_crawler(spider))
    return run_crawler(process, crawler, arguments)


def run_crawler(process: CrawlerProcessBase, crawler: Crawler, arguments: Mapping[str, Any]) -> Spider:
    """Run a crawler to its end. What kept it from starting is raised, not merely logged."""
    if not crawler.settings.getbool("LOG_INSTALL_ROOT_HANDLER"):
        logging.getLogger("scrapy").setLevel(logging.WARNING)  # spares making a record for each request
    errors: list[BaseException | None] = []
    crawling = process.crawl(crawler, **arguments)
    if isinstance(crawling, Deferred):
        crawling.addErrback(lambda failure: errors.append(failure.value))
    else:
        task = asyncio.ensure_future(crawling)
        task.add_done_callback(lambda _: errors.append(None if task.cancelled() else task.exception()))
    process.start()
    if error := next(filter(None, errors), None):
        raise error
    if crawler.spider is None:
        raise SitecrawlError("the crawl was stopped before it began")
    return crawler.spider


def final_report(spider: Spider) -> Report | None:
    """The report of a `sitemap` spider's run. Feeds are closed after the run, and may still spoil it."""
    report = Addon.of(spider.crawler).run.report
    if report and report["exitCode"] in (Exit.OK, Exit.FINDINGS) and has_failed_feed(spider):
        errors = ["a feed could not be written", *(report["errors"] or ())]
        return report | {"success": False, "exitCode": int(Exit.PARTIAL), "errors": errors}
    return report


def announce(spider: Spider) -> int:
    """Print the summary of a `sitemap` spider's run, and return its exit code."""
    if (report := final_report(spider)) is None:
        print("sitecrawl: the run was cut short; the same command resumes it", file=sys.stderr)
        return Exit.FAILED
    summary, code = summarize(report, Addon.of(spider.crawler).options), report["exitCode"]
    if spider.settings["LOG_FILE"]:
        level = SUMMARY_LEVELS.get(code, logging.WARNING)
        logging.getLogger("sitecrawl").log(level, summary.removeprefix("sitecrawl: "))
    print(summary, file=sys.stderr)
    return int(code)
