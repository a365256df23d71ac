"""Crawl a site, or a folder of site files, on a cluster. Waits, then writes the sitemaps and reports."""

import argparse
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sitecrawl import cluster
from sitecrawl.cli import many
from sitecrawl.cli.paths import names_a_path
from sitecrawl.cli.shared import add_all_options, arguments_from
from sitecrawl.cli.streams import warn
from sitecrawl.config import Options, load_options
from sitecrawl.config.logins import OF_A_CRAWL
from sitecrawl.config.sitefile import site_files
from sitecrawl.config.values import expand_home
from sitecrawl.errors import Exit, SiteBusyError, SitecrawlError, UsageError
from sitecrawl.library.crawling import failure_report
from sitecrawl.report.telemetry import TRACE_HEADERS

if TYPE_CHECKING:
    from sitecrawl.cluster import Submission

OF_THE_WORKERS = (*OF_A_CRAWL, "login_hosts", "azure_search_key", "embeddings_key", "search_url")
NO_FLAGS = ("url", "api_key", "browser_path", "dry_run", *OF_THE_WORKERS)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [URL_OR_PATH] [options]"
    parser.add_argument(
        "target", nargs="?", metavar="URL_OR_PATH", help="A start URL, a site file, or a folder of those."
    )
    parser.add_argument("--url", default=argparse.SUPPRESS, help=argparse.SUPPRESS)
    parser.add_argument(
        "--no-wait", action="store_true", help="Only queue the runs; export and report fetch the results."
    )
    add_all_options(parser, but=NO_FLAGS)


def run(args: argparse.Namespace) -> int:
    sites = _sites(args.target, arguments_from(args))
    _check(sites, waits=not args.no_wait)

    from sitecrawl.cluster.progress import as_they_end

    trace = {name: os.getenv(name.upper(), "") for name in TRACE_HEADERS}
    submissions: list[Submission] = []
    reports = []
    try:
        for options in sites:
            try:
                submissions.append(cluster.submit(options, trace))
            except SiteBusyError as error:
                reports.append(failure_report(options, error, time.time()))
                many.announce(reports[-1], options)
            else:
                print(f"{options.site_name}: queued", file=sys.stderr)
        if args.no_wait:
            return many.worst_exit(reports)
        reports += map(_collect, as_they_end(submissions))
    except KeyboardInterrupt:
        warn("cancelling; the same command resumes the runs")
        for submission in submissions:
            submission.cancel()
        raise
    if len(sites) > 1:
        many.print_table(reports)
    return many.worst_exit(reports)


def _sites(target: str | None, arguments: dict[str, Any]) -> list[Options]:
    if target:
        is_a_path = names_a_path(target) or os.path.exists(target)  # noqa: PTH110 (a site file has any name)
        name = "config" if is_a_path else "url"
        if name in arguments:
            raise UsageError(f"give either {target} or --{name}, not both")
        arguments[name] = target
    if "config" in arguments and (path := Path(expand_home(arguments["config"]))).is_dir():
        each_site = [arguments | {"config": file} for file in site_files(path)]
    else:
        each_site = [arguments]
    return [load_options(each, unneeded=OF_THE_WORKERS) for each in each_site]


def _check(sites: list[Options], *, waits: bool) -> None:
    """Find every usage error before the first run is queued."""
    for options in sites:
        cluster.check(options)

    from sitecrawl.cluster.submission import check_crawl
    from sitecrawl.run.session import check_writable

    for options in sites:
        try:
            check_crawl(options)
        except UsageError as error:
            raise UsageError(f"{options.config}: {error}" if options.config else str(error)) from None
        if waits:
            check_writable(options.site_folder)
    many.check_names(sites)
    if kept := [name for name in OF_THE_WORKERS if any(getattr(options, name) for options in sites)]:
        warn(f"not sent, as workers use their own: {', '.join(kept)}")


def _collect(submission: "Submission") -> dict[str, Any]:
    """Write an ended run's files, print its summary, and return its report."""
    report = submission.report() or {}
    try:
        submission.export()
    except (SitecrawlError, OSError) as error:
        report = report | {"exitCode": Exit.FAILED, "errors": [str(error)], "interrupted": False}
    many.announce(report, submission.options)
    return report
