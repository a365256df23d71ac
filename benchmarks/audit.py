"""Peak memory and CPU time of the audit and report of a large stored site.

    python benchmarks/audit.py [--pages N] [--store URI]

Each page has 200 links: a menu of 150, and 50 to other pages. One in the menu is broken and one redirects,
and no page has a description, so three findings have a row for every page.
Exits 1 if an audit takes 300 MB or more, or finds other rows than were planted.
"""

import argparse
import json
import multiprocessing
import resource
import secrets
import sys
import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from sitecrawl.config import Options
from sitecrawl.report.files import write_report
from sitecrawl.report.totals import Ending, build_report
from sitecrawl.store import (
    Answer,
    Listing,
    Page,
    RunRecord,
    SitemapFile,
    SiteStore,
    State,
    batched,
    open_store,
)
from sitecrawl.store.plan import Plan

HOME = "https://example.com"
SITEMAP = f"{HOME}/sitemap.xml"
PLAN = Plan(SITEMAP, ["example.com"], found=True, exhaustive=True, has_frontier=True)
EVERYTHING = {"check_links": True, "audit": "seo"}
LIMIT_MB = 300


def url(number: int) -> str:
    return f"{HOME}/catalogue/section-{number % 997}/product-{number}/"


def fill(site: SiteStore, count: int) -> None:
    """Nothing links to the last page."""
    menu = [f"{HOME}/gone", f"{HOME}/moved", *map(url, range(148))]
    for numbers in batched(range(count)):
        site.listings.put([Listing(url(n), n + 1, sitemap=SITEMAP, reason="stored") for n in numbers])
        site.pages.put(
            [
                Page(
                    url(n),
                    answer=Answer.PAGE,
                    state=State.LIVE,
                    fetched_at="2026-01-02T03:04:05Z",
                    content_type="text/html",
                    title_tag=f"Product {n}",
                    links="\n".join(
                        [*menu, *(url((n + step * 397 + 1) % (count - 1)) for step in range(50))]
                    ),
                    link_kinds=f"image {HOME}/logo.png\nimage {HOME}/images/{n}.jpg",
                    markdown="Some words. " * 100,
                )
                for n in numbers
            ]
        )
    site.listings.put([Listing(menu[0], count + 1, link_reason="not_found")])
    site.listings.put([Listing(menu[1], count + 2, link_reason="ok", redirects=[[301, url(0)]])])
    site.sitemaps.put([SitemapFile(SITEMAP, 1, kind="urlset", entries=count)])
    site.runs.put([RunRecord(1, open=False, settled=True, plan=asdict(PLAN))])


def measure(location: str, name: str, folder: str, options: dict) -> dict:
    with open_store(location) as store:
        site, started = SiteStore(store, name), time.process_time()
        report = build_report(
            site, site.last_run(), PLAN, Options(url=SITEMAP, **options), Ending(), time.time()
        )
        write_report(report, Path(folder, name), site)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "cpu_seconds": round(time.process_time() - started, 1),
        "peak_mb": round(peak / 1e6),
        "rows": {finding["code"]: finding["count"] for finding in report["findings"]},
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--store", help="the URI of a scratch MongoDB database; without it, SQLite")
    args = parser.parse_args()

    name, results = f"benchmark-{secrets.token_hex(4)}", {}
    with TemporaryDirectory() as folder:
        location = args.store or f"{folder}/store.db"
        with open_store(location) as store:
            fill(SiteStore(store, name), args.pages)
        for label, options in (
            ("default", {}),
            ("links and seo", EVERYTHING),
            ("the same again", EVERYTHING),
        ):
            with multiprocessing.get_context("spawn").Pool(1) as process:  # for a peak of its own
                results[label] = process.apply(measure, (location, name, folder, options))
    print(json.dumps(results, indent=2))
    planted = dict.fromkeys(["broken_link", "link_redirected", "missing_description"], args.pages) | {
        "orphan": 1
    }
    is_exact = results["links and seo"]["rows"] == results["the same again"]["rows"] == planted
    return 0 if is_exact and all(each["peak_mb"] < LIMIT_MB for each in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
