"""A run's report in a few lines, for a terminal or a log."""

import shlex
from typing import Any

from sitecrawl import outcomes
from sitecrawl.config import Options
from sitecrawl.errors import Exit
from sitecrawl.report.text import counted, printable

SHOWN = 3


def summarize(report: dict[str, Any], options: Options) -> str:
    errors = report["errors"] or []
    if report["exitCode"] == Exit.FAILED:
        return printable(f"sitecrawl: {errors[0]}")
    rows = [
        *(
            (
                outcome,
                _counts({r: n for r, n in report["reasons"].items() if outcomes.outcome_of(r) == outcome}),
            )
            for outcome in ("filtered", "failed")
        ),
        ("would be" if report["dryRun"] else "pages", _counts(report["changes"])),
        *(_planned_changes(report) if report["dryRun"] else ()),
        *(("problem", error) for error in errors[:SHOWN]),
        ("", "and more, in the report" if len(errors) > SHOWN else ""),
        *(("waiting", line) for line in report.get("waiting", ())),
        *(("hint", line) for line in report.get("hints", ())),
        ("findings", _counts({finding["code"]: finding["count"] for finding in report["findings"]})),
    ]
    if search := report["search"]:
        rows.append(("search", f"{search['written']:,} chunks written, {search['deleted']:,} deleted"))
    if (release := report["release"]) and (
        sitemap := options.site_folder / options.env / "sitemap.xml"
    ).exists():
        rows.append(
            (
                "sitemap",
                f"{sitemap} ({counted(release['urls'], 'URL')}{'' if release['changed'] else ', as before'})",
            )
        )
    if release and release.get("held"):
        command = f"sitecrawl build --site {shlex.quote(report['site'])}"
        rows.append(("held", f"{options.env} keeps its release; to release all the same: {command}"))
    rows.append(("report", str(options.site_folder / "report.html")))
    gate = "hold_on" if release and release.get("held") else "fail_on"
    verdict = {Exit.PARTIAL: " The run is partial.", Exit.FINDINGS: f" It has findings named in {gate}."}
    head = f"{report['site']}: {report['message']}{verdict.get(report['exitCode'], '')}"
    lines = [
        f"{head} ({report['durationMs'] / 1000:.1f} s)",
        *(f"  {name:<10}{text}" for name, text in rows if text),
    ]
    return "\n".join(map(printable, lines))


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _planned_changes(report: dict[str, Any]) -> list[tuple[str, str]]:
    return [(change, url) for change, urls in report["changedUrls"].items() for url in urls[:10]]
