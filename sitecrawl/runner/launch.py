"""Sets Scrapy up for our spiders, and runs one in this process for `scrapy crawl` and `sitecrawl`."""

import asyncio
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcessBase
from scrapy.settings import SETTINGS_PRIORITIES, Settings
from twisted.internet.defer import Deferred

from sitecrawl.addon import Addon
from sitecrawl.errors import Exit, SitecrawlError, UsageError
from sitecrawl.report.summary import summarize

# These loggers repeat, less clearly, what the outcome of the URL says.
ECHOES = "scrapy.core.downloader.handlers."
SUMMARY_LEVELS = {Exit.OK: logging.INFO, Exit.FAILED: logging.ERROR}


class _CurrentStderr:
    """Looks up sys.stderr for each line, since the progress bar replaces it to print above itself."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


def speak_plainly(settings: Settings, message_format: str = "%(message)s") -> None:
    """Unless the user has set up logging, show our own few lines in place of Scrapy's stream."""
    is_format_given = _is_given(settings, "LOG_FORMAT")
    log_format = settings["LOG_FORMAT"].replace("%(message)s", message_format)
    settings.set("LOG_FORMAT", log_format, "cmdline")
    if log_file := settings["LOG_FILE"]:
        try:
            Path(log_file).open("a").close()
        except OSError as error:
            raise UsageError(f"cannot write the log {log_file}: {error.strerror}") from None
    if _is_given(settings, "LOG_LEVEL") or _is_given(settings, "LOG_ENABLED"):
        return
    if log_file:
        settings.set("LOG_LEVEL", "INFO", "command")
        return
    plain = {"LOG_INSTALL_ROOT_HANDLER": False, "LOG_VERSIONS": [], "SITECRAWL_PROGRESS_BAR": True}
    settings.setdict(plain, "command")
    handler = logging.StreamHandler(_CurrentStderr())
    handler.addFilter(lambda record: not record.name.startswith(ECHOES))
    handler.addFilter(lambda record: record.levelno >= logging.WARNING or record.name.startswith("sitecrawl"))
    logging.basicConfig(
        format=log_format if is_format_given else message_format, handlers=[handler], level=logging.WARNING
    )
    logging.getLogger("sitecrawl").setLevel(logging.WARNING if sys.stderr.isatty() else logging.INFO)


def quieten_scrapy(settings: Settings) -> None:
    """Make no log record for each request if none is shown. Call this after Scrapy has set up logging."""
    if not settings.getbool("LOG_INSTALL_ROOT_HANDLER"):
        logging.getLogger("scrapy").setLevel(logging.WARNING)


def _is_given(settings: Settings, name: str) -> bool:
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["default"]


def project_settings(overrides: Mapping[str, Any]) -> Settings:
    settings = Settings()
    settings.setmodule("sitecrawl.settings", "project")
    settings.setdict(dict(overrides), "cmdline")
    return settings


def run_spider(
    spider: type[Spider], arguments: Mapping[str, Any], overrides: Mapping[str, Any] = {}
) -> Crawler:
    """Run a spider with the project's settings. A process can do this once."""
    settings = project_settings(overrides)
    speak_plainly(settings)
    process = AsyncCrawlerProcess(settings)
    return run_crawler(process, process.create_crawler(spider), arguments)


def run_crawler(process: CrawlerProcessBase, crawler: Crawler, arguments: Mapping[str, Any]) -> Crawler:
    """Run a crawler to its end. What kept it from starting is raised, not merely logged."""
    quieten_scrapy(crawler.settings)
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
    return crawler


def spider_result(crawler: Crawler) -> Any:
    """What one of our spiders has found. Raises what made it fail."""
    return cast("Any", crawler.spider)._result()


def announce(crawler: Crawler) -> int:
    """Print the summary of a `sitemap` spider's run, and return its exit code."""
    if (report := spider_result(crawler)) is None:
        print("sitecrawl: the run was cut short; the same command resumes it", file=sys.stderr)
        return Exit.FAILED
    summary, code = summarize(report, Addon.of(crawler).options), report["exitCode"]
    if crawler.settings["LOG_FILE"]:
        level = SUMMARY_LEVELS.get(code, logging.WARNING)
        logging.getLogger("sitecrawl").log(level, summary.removeprefix("sitecrawl: "))
    print(summary, file=sys.stderr)
    return int(code)
