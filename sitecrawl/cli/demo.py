"""Serve a small bundled site on loopback and crawl it. Needs no network."""

import argparse
import shlex
import sys

from sitecrawl.cli import demo_site
from sitecrawl.cli.crawl import crawl
from sitecrawl.cli.shared import add_options, arguments_from

USES_SCRAPY = True


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, ["out", "store"])


def run(args: argparse.Namespace) -> int:
    arguments = arguments_from(args)
    with demo_site.serving() as port:
        site = "demo" if port == demo_site.PORT else f"demo-{port}"
        url = f"http://127.0.0.1:{port}/robots.txt"
        code = crawl(
            arguments | {"url": url, "site": site, "throttle_milliseconds": 0}, {"HTTPPROXY_ENABLED": False}
        )
    if code == 0:
        out = f" --out {shlex.quote(arguments['out'])}" if "out" in arguments else ""
        commands = (f"pages {site}", f"search {site} 'water temperature'", f"explain {site} /start")
        print(
            "\nNow try:", *(f"sitecrawl {command}{out}" for command in commands), sep="\n  ", file=sys.stderr
        )
    return code
