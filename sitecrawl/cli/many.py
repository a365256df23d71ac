"""Crawls of several sites: `crawl FOLDER` on this machine, and `submit` on a cluster.

Both check every site before the first starts, and end with one table.
"""

import argparse
import os
import signal
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sitecrawl import cluster, urls
from sitecrawl.cli.arguments import all_flags, argument, arguments_from, command, switch
from sitecrawl.cli.history import OUTCOME_HEADINGS, outcome_cells
from sitecrawl.cli.output import table, warn
from sitecrawl.cli.paths import names_a_path
from sitecrawl.config import Options, load_options, site_of
from sitecrawl.config.logins import OF_A_CRAWL
from sitecrawl.config.sitefile import site_files
from sitecrawl.config.values import expand_home
from sitecrawl.crawl.session import check_options, check_writable
from sitecrawl.errors import REFUSED_OR_FAILED, Exit, SiteBusyError, SitecrawlError, UsageError
from sitecrawl.fetch.addresses import look_up
from sitecrawl.memory import check_store
from sitecrawl.report.summary import summarize
from sitecrawl.report.telemetry import TRACE_HEADERS
from sitecrawl.report.totals import Report, failure_report
from sitecrawl.runner import Crawl, Runner
from sitecrawl.site.history import result_of

if TYPE_CHECKING:
    from sitecrawl.cluster import Submission

AT_ONCE = 100  # sites; each spends nearly all of its time waiting for its host's turn
AT_ONCE_ON_A_SERVER = 4  # so that sites on one shared host do not add up to a flood on it
OF_THE_WORKERS = (*OF_A_CRAWL, "login_hosts", "azure_search_key", "embeddings_key", "search_url")
NO_FLAGS = ("url", "api_key", "browser_path", "dry_run", *OF_THE_WORKERS)
WORST_FIRST = (Exit.FAILED, Exit.USAGE, Exit.BUSY, Exit.PARTIAL, Exit.FINDINGS, Exit.OK)


def crawl_folder(folder: Path, arguments: dict[str, Any], settings: dict[str, Any]) -> Exit:
    """Crawl each site file, many at once."""
    sites = [load_options(arguments | {"config": file}) for file in site_files(folder)]
    _check_each(sites, _check_local_crawl)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    def crawl_site(options: Options) -> Report:
        report = runner.report(Crawl(arguments | {"config": options.config}, stop=stop), options)
        _announce(report, options)
        return report

    with closing(Runner(settings)) as runner, ThreadPoolExecutor(AT_ONCE) as threads:
        by_queue = threads.map(lambda queue: list(map(crawl_site, queue)), _queues(sites, threads))
        reports = [report for of_a_queue in by_queue for report in of_a_queue]
    _print_table(reports)
    return _worst_exit(reports)


def _queues(sites: list[Options], threads: ThreadPoolExecutor) -> list[list[Options]]:
    """The sites of a queue take turns. A host has one queue, and an address only a few."""
    by_host = defaultdict(list)
    for options in sites:
        by_host[site_of(options.url or "")].append(options)
    names = [urls.hostname(of_a_host[0].server) for of_a_host in by_host.values()]
    hosts_at: Counter[str] = Counter()
    queues: dict[tuple[str, int], list[Options]] = defaultdict(list)
    for of_a_host, name, addresses in zip(by_host.values(), names, threads.map(look_up, names), strict=True):
        address = min(addresses, default=name)
        queues[address, hosts_at[address] % AT_ONCE_ON_A_SERVER] += of_a_host
        hosts_at[address] += 1
    return sorted(queues.values(), key=len, reverse=True)  # the longest must start first


def _check_local_crawl(options: Options) -> None:
    if not options.url:
        raise UsageError("spec.url is required")
    check_options(options)
    check_store(options)


@command(
    argument("target", nargs="?", metavar="URL_OR_PATH", help="A start URL, a site file or their folder."),
    argument("--url", default=argparse.SUPPRESS, help=argparse.SUPPRESS),
    switch("--no-wait", "Only queue the runs; export and report fetch the results."),
    all_flags(but=NO_FLAGS),
    usage="[URL_OR_PATH] [options]",
)
def submit(args: argparse.Namespace) -> int:
    """Crawl a site, or a folder of site files, on a cluster. Waits, then writes the sitemaps and reports."""
    sites = _sites_to_submit(args.target, arguments_from(args))
    for options in sites:
        cluster.check(options)

    from sitecrawl.cluster.submission import as_they_end, check_crawl

    _check_each(sites, check_crawl)
    for options in () if args.no_wait else sites:
        check_writable(options.site_folder)
    if kept := [name for name in OF_THE_WORKERS if any(getattr(options, name) for options in sites)]:
        warn(f"not sent, as workers use their own: {', '.join(kept)}")

    trace = {name: os.getenv(name.upper(), "") for name in TRACE_HEADERS}
    submissions: list[Submission] = []
    reports = []
    try:
        for options in sites:
            try:
                submissions.append(cluster.submit(options, trace))
            except SiteBusyError as error:
                reports.append(failure_report(options, error, time.time()))
                _announce(reports[-1], options)
            else:
                print(f"{options.site_name}: queued", file=sys.stderr)
        if args.no_wait:
            return _worst_exit(reports)
        reports += map(_collect, as_they_end(submissions))
    except KeyboardInterrupt:
        warn("cancelling; the same command resumes the runs")
        for submission in submissions:
            submission.cancel()
        raise
    if len(sites) > 1:
        _print_table(reports)
    return _worst_exit(reports)


def _sites_to_submit(target: str | None, arguments: dict[str, Any]) -> list[Options]:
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


def _collect(submission: "Submission") -> Report:
    """Write an ended run's files, print its summary, and return its report."""
    report = submission.report() or {}
    try:
        submission.export()
    except (SitecrawlError, OSError) as error:
        report = report | {"exitCode": Exit.FAILED, "errors": [str(error)], "interrupted": False}
    _announce(report, submission.options)
    return report


def _check_each(sites: Sequence[Options], check: Callable[[Options], object]) -> None:
    """Find every usage error before the first site starts."""
    for options in sites:
        try:
            check(options)
        except UsageError as error:
            raise UsageError(f"{options.config}: {error}" if options.config else str(error)) from None
    name, count = Counter(options.site_name for options in sites).most_common(1)[0]
    if count > 1:
        files = " and ".join(str(options.config) for options in sites if options.site_name == name)
        raise UsageError(f"{files} name the same site, {name}: give each its own metadata.name")


def _announce(report: Report, options: Options) -> None:
    """Print one site's summary. Among several, a failure must say whose it is."""
    if report["run"] is None or report["exitCode"] in REFUSED_OR_FAILED:
        warn(f"{report['site']}: {report['errors'][0]}")
    else:
        print(summarize(report, options), file=sys.stderr)


def _print_table(reports: Sequence[Report]) -> None:
    by_name = sorted(reports, key=lambda report: report["site"])
    rows = ([report["site"], result_of(report), *outcome_cells(report)] for report in by_name)
    print(f"\n{table(('SITE', 'RESULT', *OUTCOME_HEADINGS), rows)}", file=sys.stderr)


def _worst_exit(reports: Sequence[Report]) -> Exit:
    return min((Exit(report["exitCode"]) for report in reports), key=WORST_FIRST.index, default=Exit.OK)
