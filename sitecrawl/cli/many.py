"""What `crawl FOLDER` and `submit` share: one check before any site starts, and one table at the end."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sitecrawl.cli.runs import OUTCOME_HEADINGS, outcome_cells
from sitecrawl.cli.streams import warn
from sitecrawl.cli.tables import table
from sitecrawl.config import Options
from sitecrawl.errors import Exit, UsageError
from sitecrawl.library.history import result_of
from sitecrawl.report.summary import summarize

WORST_FIRST = (Exit.FAILED, Exit.USAGE, Exit.BUSY, Exit.PARTIAL, Exit.FINDINGS, Exit.OK)


def check_names(sites: Sequence[Options]) -> None:
    name, count = Counter(options.site_name for options in sites).most_common(1)[0]
    if count > 1:
        files = " and ".join(str(options.config) for options in sites if options.site_name == name)
        raise UsageError(f"{files} name the same site, {name}: give each its own metadata.name")


def announce(report: dict[str, Any], options: Options) -> None:
    """Print one site's summary. Among several, a failure must say whose it is."""
    if report["run"] is None or report["exitCode"] == Exit.FAILED:
        warn(f"{report['site']}: {report['errors'][0]}")
    else:
        print(summarize(report, options), file=sys.stderr)


def print_table(reports: Sequence[dict[str, Any]]) -> None:
    by_name = sorted(reports, key=lambda report: report["site"])
    rows = ([report["site"], result_of(report), *outcome_cells(report)] for report in by_name)
    print(f"\n{table(('SITE', 'RESULT', *OUTCOME_HEADINGS), rows)}", file=sys.stderr)


def worst_exit(reports: Sequence[dict[str, Any]]) -> Exit:
    return min((Exit(report["exitCode"]) for report in reports), key=WORST_FIRST.index, default=Exit.OK)
