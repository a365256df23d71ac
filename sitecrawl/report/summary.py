"""A run's report in a few lines, for a terminal or a log."""

import shlex
from collections.abc import Iterator
from typing import Any

from sitecrawl.audit.catalogue import codes_named
from sitecrawl.config import OPTIONS, Options
from sitecrawl.display import clip, counted, option_text, printable
from sitecrawl.errors import REFUSED_OR_FAILED, Exit
from sitecrawl.outcomes import Outcome, Reason
from sitecrawl.report.webhook import without_private_text

SHOWN_ERRORS = 3
SHOWN_EXAMPLES = 5  # of each finding that fails the run, so that a CI log says what to mend
SHOWN_CHANGES = 10  # of each kind
SHOWN_OPTIONS_LENGTH = 500  # selectors and patterns may fill pages

Row = tuple[str, str]  # a label and a text; one without a text is left out


def summarize(report: dict[str, Any], options: Options) -> str:
    if report["exitCode"] in REFUSED_OR_FAILED:
        return printable(f"sitecrawl: {report['errors'][0]}")
    found = {finding["code"] for finding in report["findings"]}
    gate = "hold_on" if found & codes_named(options.hold_on) else "fail_on"
    verdict = {Exit.PARTIAL: " The run is partial.", Exit.FINDINGS: f" It has findings named in {gate}."}
    head = f"{report['site']}: {report['message']}{verdict.get(report['exitCode'], '')}"
    rows = [*_results(report), *_findings(report, options), *_outputs(report, options)]
    lines = [
        f"{head} ({report['durationMs'] / 1000:.1f} s)",
        *(f"  {label:<10}{text}" for label, text in rows if text),
    ]
    return "\n".join(map(printable, lines))


def _results(report: dict[str, Any]) -> Iterator[Row]:
    reasons, errors = report["reasons"], report["errors"] or []
    for outcome in (Outcome.FILTERED, Outcome.FAILED):
        yield outcome, _counts({each: reasons[each] for each in reasons if Reason(each).outcome is outcome})
    yield "would be" if report["dryRun"] else "pages", _counts(report["changes"])
    if report["dryRun"]:
        for change, urls in report["changedUrls"].items():
            yield from ((change, url) for url in urls[:SHOWN_CHANGES])
    yield from (("problem", error) for error in errors[:SHOWN_ERRORS])
    if len(errors) > SHOWN_ERRORS:
        yield "", "and more, in the report"
    yield from (("waiting", line) for line in report["waiting"] if line not in errors)
    yield from (("hint", line) for line in report["hints"])
    carried = (f"{name}={option_text(value)}" for name, value in report["carriedOver"].items())
    yield "as before", clip(", ".join(carried), SHOWN_OPTIONS_LENGTH)
    if report["private"]:
        yield "private", "the site has been crawled with a login, and stays private until it is forgotten"


def _findings(report: dict[str, Any], options: Options) -> Iterator[Row]:
    yield "findings", _counts({finding["code"]: finding["count"] for finding in report["findings"]})
    if report["findings"] and report["run"] > 1:
        new = _counts({finding["code"]: finding["new"] for finding in report["findings"]})
        yield "", f"new since the run before: {new or 'none'}"
    gates = codes_named([*options.fail_on, *options.hold_on])
    for finding in without_private_text(report)["findings"]:
        for example in finding["examples"][:SHOWN_EXAMPLES] if finding["code"] in gates else ():
            yield "to mend", f"{finding['code']}: {example['url']}: {example['detail']}"


def _outputs(report: dict[str, Any], options: Options) -> Iterator[Row]:
    if search := report["search"]:
        yield "search", f"{search['written']:,} chunks written, {search['deleted']:,} deleted"
    if release := report["release"]:
        if (sitemap := options.site_folder / options.env / "sitemap.xml").exists():
            as_before = "" if release["changed"] else ", as before"
            yield "sitemap", f"{sitemap} ({counted(release['urls'], 'URL')}{as_before})"
        if release.get("held") and not release.get("refused"):
            command = _build_command(options)
            yield "held", f"{options.env} keeps its release; to release all the same: {command}"
    yield "report", str(options.site_folder / "report.html")


def _build_command(options: Options) -> str:
    """The command that releases what was held. It repeats the run's `env` and `out`, to release there."""
    words = ["sitecrawl", "build", "--site", options.site_name]
    for name in ("env", "out"):
        if getattr(options, name) != OPTIONS[name].default:
            words += [f"--{name}", str(getattr(options, name))]
    return shlex.join(words)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
