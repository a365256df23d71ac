"""Crawl a small bundled site on loopback, with no network. A second demo finds one page edited."""

import argparse
import shlex
import sys

from sitecrawl.cli import demo_site
from sitecrawl.cli.crawl import crawl
from sitecrawl.cli.shared import add_options, arguments_from
from sitecrawl.cli.tables import table
from sitecrawl.config import load_options
from sitecrawl.errors import Exit

USES_SCRAPY = True
SHOWCASE = {"follow_links": True, "check_links": True, "audit": "seo", "throttle_milliseconds": 0}
FIRST_STEPS = {
    "search {site} 'water temperature'": "search its pages",
    "explain {site} /cleaning.html": "a page that only a link leads to",
    "findings {site}": "what the audit found",
    "chunks {site}": "sections, for an index of your own",
    "demo": "edit the site, and crawl it again",
}
NEXT_STEPS = {
    "changes {site} --since 1 --diff": "what has changed since the first run",
    "chunks {site} --since 1": "what an index must be told of that",
    "pages {site} --folder markdown": "the pages as files",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, ["out", "store"])


def run(args: argparse.Namespace) -> int:
    arguments = arguments_from(args)
    is_rerun = load_options(arguments | {"site": "demo"}).site_folder.exists()
    with demo_site.serving(edited=is_rerun) as port:
        site = "demo" if port == demo_site.PORT else f"demo-{port}"
        url = f"http://127.0.0.1:{port}/robots.txt"
        code = crawl(arguments | SHOWCASE | {"url": url, "site": site}, {"HTTPPROXY_ENABLED": False})
    if code == Exit.OK:
        out = f" --out {shlex.quote(arguments['out'])}" if "out" in arguments else ""
        steps = NEXT_STEPS if is_rerun and site == "demo" else FIRST_STEPS
        rows = [(f"  sitecrawl {step.format(site=site)}{out}", f"# {why}") for step, why in steps.items()]
        print(f"\n{table(['Now try:', ''], rows)}", file=sys.stderr)
    return code
