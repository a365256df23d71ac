"""Crawl a site, or a folder of site files, on a cluster. Waits, then writes the sitemaps and reports."""

import argparse
import os
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sitecrawl import cluster
from sitecrawl.cli.shared import add_options, arguments_from
from sitecrawl.config import OPTIONS, Options, load_options
from sitecrawl.config.sitefile import SUFFIXES, site_files
from sitecrawl.errors import Exit, SiteBusyError, SitecrawlError, UsageError
from sitecrawl.report.telemetry import TRACE_HEADERS

if TYPE_CHECKING:
    from sitecrawl.cluster import Submission

OF_THE_WORKERS = ("http_auth", "http_headers", "azure_search_key", "embeddings_key", "webhook_url")
NO_FLAGS = ("url", "api_key", "browser_path", "dry_run", *OF_THE_WORKERS)
WORST_FIRST = (Exit.FAILED, Exit.USAGE, Exit.BUSY, Exit.PARTIAL, Exit.FINDINGS, Exit.OK)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="URL_OR_PATH", help="A start URL, a site file, or a folder of those."
    )
    parser.add_argument("--url", default=argparse.SUPPRESS, help=argparse.SUPPRESS)
    parser.add_argument(
        "--no-wait", action="store_true", help="Only queue the runs; export and report fetch the results."
    )
    add_options(parser, [name for name in OPTIONS if name not in NO_FLAGS])


def run(args: argparse.Namespace) -> int:
    sites = _sites(args.target, arguments_from(args))
    _check(sites, waits=not args.no_wait)

    from sitecrawl.cluster.progress import as_they_end

    trace = {name: os.getenv(name.upper(), "") for name in TRACE_HEADERS}
    submissions: list[Submission] = []
    codes = {Exit.OK}
    try:
        for options in sites:
            try:
                submissions.append(cluster.submit(options, trace))
            except SiteBusyError as error:
                codes.add(_complain(error))
            else:
                print(f"{options.site_name}: queued", file=sys.stderr)
        if not args.no_wait:
            codes.update(map(_announce, as_they_end(submissions)))
    except KeyboardInterrupt:
        print("sitecrawl: cancelling; the same command resumes the runs", file=sys.stderr)
        for submission in submissions:
            submission.cancel()
        raise
    return min(codes, key=WORST_FIRST.index)


def _sites(target: str | None, arguments: dict[str, Any]) -> list[Options]:
    if target:
        name = "config" if "://" not in target and _is_path(target) else "url"
        if name in arguments:
            raise UsageError(f"give either {target} or --{name}, not both")
        arguments[name] = target
    if "config" not in arguments:
        return [load_options(arguments)]
    return [load_options(arguments | {"config": file}) for file in site_files(Path(arguments["config"]))]


def _is_path(target: str) -> bool:
    is_spelt_as_one = target.startswith((".", "/")) or target.lower().endswith(SUFFIXES)
    return is_spelt_as_one or Path(target).exists()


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
    name, count = Counter(options.site_name for options in sites).most_common(1)[0]
    if count > 1:
        files = " and ".join(str(options.config) for options in sites if options.site_name == name)
        raise UsageError(f"{files} name the same site, {name}: give each its own metadata.name")
    if kept := [name for name in OF_THE_WORKERS if any(getattr(options, name) for options in sites)]:
        print(f"sitecrawl: not sent, as workers use their own: {', '.join(kept)}", file=sys.stderr)


def _announce(submission: "Submission") -> Exit:
    from sitecrawl.report.summary import summarize

    try:
        submission.export()
    except (SitecrawlError, OSError) as error:
        return _complain(SitecrawlError(f"{submission.options.site_name}: {error}"))
    report = submission.report() or {}
    summary = summarize(report, submission.options)
    if report["exitCode"] == Exit.FAILED:  # among several sites, say which
        summary = summary.replace("sitecrawl: ", f"sitecrawl: {report['site']}: ", 1)
    print(summary, file=sys.stderr)
    return Exit(report["exitCode"])


def _complain(error: SitecrawlError) -> Exit:
    print(f"sitecrawl: {error}", file=sys.stderr)
    return error.exit_code
