"""Writes report.json and report.html."""

import json
from pathlib import Path
from typing import Any

from sitecrawl.report.page import render
from sitecrawl.store import SiteStore
from sitecrawl.system.files import write_atomically

REPORT_FILES = ("report.json", "report.html")


def write_report(report: dict[str, Any], folder: Path, site: SiteStore | None = None) -> None:
    """Without a site, as when the store is unreachable, the page shows the report alone."""
    texts = f"{json.dumps(report, indent=2)}\n", render(report, site)
    for name, text in zip(REPORT_FILES, texts, strict=True):
        write_atomically(folder / name, [text.encode(errors="replace")], private=report["private"])
