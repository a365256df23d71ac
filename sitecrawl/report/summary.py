"""A run's report in a few lines, for a terminal or a log."""

from typing import Any

from sitecrawl import outcomes
from sitecrawl.config import Options
from sitecrawl.errors import Exit
from sitecrawl.report.text import printable

SHOWN = 3
OTHER_HOSTS = "the sitemaps list pages on other hosts; name those in allowed_hosts to crawl them"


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
        ("hint", OTHER_HOSTS if report["reasons"].get("host") and not report["totalIngested"] else ""),
        ("would be" if report["dryRun"] else "pages", _counts(report["changes"])),
        *(_planned_changes(report) if report["dryRun"] else ()),
        *(("problem", error) for error in errors[:SHOWN]),
        ("", "and more, in the report" if len(errors) > SHOWN else ""),
        ("findings", _counts({finding["code"]: finding["count"] for finding in report["findings"]})),
    ]
    if search := report["search"]:
        rows.append(("search", f"{search['written']:,} chunks written, {search['deleted']:,} deleted"))
    if (release := report["release"]) and (
        sitemap := options.site_folder / options.env / "sitemap.xml"
    ).exists():
        rows.append(
            ("sitemap", f"{sitemap} ({release['urls']:,} URLs{'' if release['changed'] else ', as before'})")
        )
    rows.append(("report", str(options.site_folder / "report.html")))
    verdict = {Exit.PARTIAL: " The run is partial.", Exit.FINDINGS: " It has findings named in fail_on."}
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
