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

from sitecrawl import outcomes
from sitecrawl.errors import Exit
from sitecrawl.report.changes import changed_pages
from sitecrawl.report.collector import IGNORED
from sitecrawl.report.table import Row, csv_columns, sample_findings, sample_rows
from sitecrawl.report.text import clip
from sitecrawl.report.verdict import explain_totals, verdict_of, worst_problem
from sitecrawl.store import RunRecord, SiteStore
from sitecrawl.version import __version__

if TYPE_CHECKING:
    from jinja2 import Template

MAX_SITEMAPS = 500
MAX_TITLE_LENGTH = 300
WEB_URL = re.compile(r"https?://[^\s/?#]\S*", re.IGNORECASE | re.ASCII)


def render(report: dict[str, Any], site: SiteStore | None) -> str:
    run = site.last_run() if site else None
    if run and run.number != report["run"]:  # a later run has replaced the listings and the findings' rows
        run = None
    table = _table(report, site, run) if site and run else {"rows": [], "findings": {}}
    script = _read("report.js")
    return _template().render(
        report=report,
        verdict=verdict_of(report),
        worst=worst_problem(report),
        totals=explain_totals(report),
        changes=changed_pages(report, site, run),
        ignored=site.note(IGNORED, {}) if site and run else {},
        settled=report["exitCode"] != Exit.FAILED and not report["interrupted"],
        started=datetime.fromisoformat(report["startedAt"]).strftime("%Y-%m-%d %H:%M UTC"),
        duration=_duration(report["durationMs"]),
        bars=[(outcomes.outcome_of(name), name, count) for name, count in report["reasons"].items()],
        meanings=outcomes.REASONS,
        tree=_tree(report["sitemaps"]),
        table=table,
        # Without "<", nothing in the data can end its script element.
        data=json.dumps(table, separators=(",", ":")).replace("<", "\\u003c"),
        site_word=shlex.quote(report["site"]),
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

    html = '<a class="url" href="{0}">{0}</a>' if WEB_URL.fullmatch(url) else '<span class="url">{0}</span>'
    return Markup(html).format(url)


def _table(report: dict[str, Any], site: SiteStore, run: RunRecord) -> dict[str, Any]:
    """What report.js shows."""
    rows = sample_rows(site, run, report["reasons"]) if report["totalDiscovered"] else []
    samples = sample_findings(site, report["findings"])
    return {
        "columns": Row._fields,
        "exported": csv_columns(run),
        "rows": [row._replace(title=clip(row.title, MAX_TITLE_LENGTH)) for row in rows],
        "meanings": {reason: outcomes.REASONS[reason] for reason in report["reasons"]},
        "findings": {
            each["code"]: {
                "severity": each["severity"],
                "count": each["count"],
                "rows": samples[each["code"]],
            }
            for each in report["findings"]
            if samples[each["code"]]
        },
    }


def _duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"


def _tree(files: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each sitemap before its children. Of very many, those with faults are kept, with their ancestors."""
    parents = {file["url"]: file["parent"] for file in files}
    kept: set[str] = set()
    for file in sorted(files, key=_faults_first):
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


def _faults_first(file: dict[str, Any]) -> tuple[bool, bool]:
    return file["status"] not in ("failed", "partial"), not file["repairs"]
