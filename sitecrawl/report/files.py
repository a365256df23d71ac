"""Writes report.json and report.html."""

import json
from pathlib import Path
from typing import Any

from sitecrawl.report.page import render
from sitecrawl.store import SiteStore
from sitecrawl.system.files import write_atomically


def write_report(report: dict[str, Any], folder: Path, site: SiteStore | None = None) -> None:
    """Without a site, as when the store is unreachable, the page shows the report alone."""
    write_atomically(folder / "report.json", [json.dumps(report, indent=2).encode(), b"\n"])
    write_atomically(folder / "report.html", [render(report, site).encode(errors="replace")])
