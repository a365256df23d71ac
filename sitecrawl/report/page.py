"""Turns a report into one HTML file that needs nothing else."""

import base64
import hashlib
import json
import re
import shlex
from collections import defaultdict
from datetime import datetime
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

from sitecrawl import __version__, outcomes
from sitecrawl.errors import Exit
from sitecrawl.report.ledger import clip
from sitecrawl.report.table import Row, sample_rows
from sitecrawl.store import SiteStore

if TYPE_CHECKING:
    from jinja2 import Template

MAX_SITEMAPS = 500
MAX_TITLE_LENGTH = 300
WEB_URL = re.compile(r"https?://[^\s/?#]\S*", re.IGNORECASE | re.ASCII)


def render(report: dict[str, Any], site: SiteStore | None) -> str:
    rows = _rows(report, site)
    script = _read("report.js")
    tone, verdict = _verdict(report)
    return _template().render(
        report=report,
        tone=tone,
        verdict=verdict,
        settled=report["exitCode"] != Exit.FAILED and not report["interrupted"],
        started=datetime.fromisoformat(report["startedAt"]).strftime("%Y-%m-%d %H:%M UTC"),
        duration=_duration(report["durationMs"]),
        bars=[(outcomes.outcome_of(name), name, count) for name, count in report["reasons"].items()],
        meanings=outcomes.REASONS,
        tree=_tree(report["sitemaps"]),
        row_count=len(rows),
        # Without "<", nothing in the data can end its script element.
        data=json.dumps({"columns": Row._fields, "rows": rows}, separators=(",", ":")).replace(
            "<", "\\u003c"
        ),
        export_command=f"sitecrawl report {shlex.quote(report['site'])} --csv",
        style=_read("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    environment.filters |= {"number": "{:,}".format, "link": _link}
    return environment.from_string(_read("report.html"))


def _read(name: str) -> str:
    return resources.files("sitecrawl.report").joinpath(name).read_text(encoding="utf-8")


def _link(url: str) -> str:
    from markupsafe import Markup

    is_web = WEB_URL.fullmatch(url)
    return Markup('<a class="url" href="{0}">{0}</a>' if is_web else '<span class="url">{0}</span>').format(
        url
    )


def _rows(report: dict[str, Any], site: SiteStore | None) -> list[Row]:
    run = site.last_run() if site and report["totalDiscovered"] else None
    if not site or not run or run.number != report["run"]:  # a later run has replaced the listings
        return []
    rows = sample_rows(site, run, report["reasons"])
    return [
        row._replace(title=clip(row.title, MAX_TITLE_LENGTH)) if len(row.title) > MAX_TITLE_LENGTH else row
        for row in rows
    ]


def _verdict(report: dict[str, Any]) -> tuple[str, str]:
    """A severity, or "good", and a few words."""
    findings = report["findings"]
    if report["interrupted"]:
        return "warning", "The run was stopped early"
    if report["exitCode"] == Exit.FAILED:
        return "error", "The run failed"
    if report["exitCode"] == Exit.PARTIAL:
        return "warning", "The run finished only in part"
    if report["exitCode"] == Exit.FINDINGS:
        return "error", "The site failed its audit"
    if findings:
        return findings[0]["severity"], f"Done, with {len(findings)} finding{'s' * (len(findings) > 1)}"
    return "good", "Done, and nothing to fix"


def _duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"


def _tree(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each sitemap before its children. Of very many, those with faults are kept, with their ancestors."""
    parents = {file["url"]: file["parent"] for file in files}
    kept: set[str] = set()
    for file in sorted(
        files, key=lambda each: (each["status"] not in ("failed", "partial"), not each["repairs"])
    ):
        if len(kept) >= MAX_SITEMAPS:
            break
        url = file["url"]
        while url in parents and url not in kept:
            kept.add(url)
            url = parents[url]
    children = defaultdict(list)
    for file in reversed(files):
        if file["url"] in kept:
            children[file["parent"] if file["parent"] in kept else ""].append(file)
    tree, pending = [], children[""]
    while pending:
        tree.append(pending.pop())
        pending += children.pop(tree[-1]["url"], [])
    return tree
