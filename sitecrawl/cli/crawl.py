"""The commands that crawl in this process: `crawl` and `demo`."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any

from sitecrawl.cli.arguments import all_flags, argument, arguments_from, command, flags_for, repeatable
from sitecrawl.cli.output import table
from sitecrawl.cli.paths import names_a_path
from sitecrawl.config import load_options, named_in
from sitecrawl.config.sitefile import SUFFIXES as SITE_FILES
from sitecrawl.config.values import expand_home
from sitecrawl.errors import Exit, UsageError
from sitecrawl.site.starts import as_last_run, from_path, is_build

START_HELP = "A domain; the URL of a sitemap, robots.txt, llms.txt or home page; a file; or a folder."
DEMO_OPTIONS = {"follow_links": True, "check_links": True, "audit": "seo", "throttle_milliseconds": 0}
AFTER_FIRST_DEMO = {
    "search {site} 'water temperature'": "search its pages",
    "explain {site} /cleaning.html": "a page that only a link leads to",
    "findings {site}": "what the audit found",
    "chunks {site}": "sections, for an index of your own",
    "demo": "edit the site, and crawl it again",
}
AFTER_SECOND_DEMO = {
    "changes {site} --since 1 --diff": "what has changed since the first run",
    "chunks {site} --since 1": "what an index must be told of that",
    "pages {site} --folder markdown": "the pages as files",
}


@command(
    argument("start", nargs="?", metavar="START", help=START_HELP),
    argument("--url", default=argparse.SUPPRESS, help="The start URL, when START is a file."),
    argument("-O", dest="feed", metavar="FILE", help="Also export the pages, as Scrapy's -O does."),
    repeatable("-s", "NAME=VALUE", "A Scrapy setting."),
    all_flags(but=("url", "broker", "api_key")),
    usage="[START] [options]",
    uses_scrapy=True,
)
def crawl(args: argparse.Namespace) -> int:
    """Crawl a site: store its pages, keep the search index in step, and write its sitemap and a report.

    examples:
      sitecrawl crawl example.com                   what the site's sitemaps list
      sitecrawl crawl example.com --follow-links    and what its pages link to
      sitecrawl crawl --site example.com            again, with the last run's URL and options
      sitecrawl crawl urls.txt                      what a local URL list or sitemap names
      sitecrawl crawl sites/docs.yaml               as a site file says
      sitecrawl crawl sites/                        every site file in a folder
      sitecrawl crawl ./public --public-base-url https://example.com    a built site, with no server
    """
    settings = _scrapy_settings(args)
    arguments = named_in(settings) | arguments_from(args)
    if not args.start:
        return _run_crawl(as_last_run(arguments), settings)
    if not names_a_path(args.start):
        return _run_crawl({"url": args.start} | arguments, settings)
    path = Path(expand_home(args.start))
    if path.is_dir() and not _is_meant_as_a_build(path, arguments):
        from sitecrawl.cli.many import crawl_folder

        _refuse(args, "config", "url", "site", "feed")
        return crawl_folder(path, arguments, settings)
    if path.suffix.lower() in SITE_FILES and not path.is_dir():
        _refuse(args, "config")
        return _run_crawl(arguments | {"config": path}, settings)
    return _run_crawl(from_path(path, arguments), settings)


def _is_meant_as_a_build(folder: Path, arguments: dict[str, Any]) -> bool:
    """A build that failed has no index.html, but is still given its public address."""
    has_site_files = any(file.suffix.lower() in SITE_FILES for file in folder.iterdir())
    return is_build(folder) or (not has_site_files and bool(load_options(arguments).public_base_url))


def _run_crawl(arguments: dict[str, Any], settings: dict[str, Any]) -> int:
    from sitecrawl.runner.launch import announce, run_spider
    from sitecrawl.spiders.sitemap import SitemapSpider

    return announce(run_spider(SitemapSpider, arguments, settings))


def _refuse(args: argparse.Namespace, *names: str) -> None:
    for name in names:
        if getattr(args, name, None):
            flag = "-O" if name == "feed" else f"--{name}"
            raise UsageError(f"give either {args.start} or {flag}, not both")


def _scrapy_settings(args: argparse.Namespace) -> dict[str, Any]:
    from scrapy import exceptions
    from scrapy.settings import Settings
    from scrapy.utils.conf import feed_process_params_from_cli

    if not all("=" in setting for setting in args.s):
        raise UsageError("-s takes NAME=VALUE")
    settings = dict(setting.split("=", 1) for setting in args.s)
    if args.feed:
        try:
            settings["FEEDS"] = feed_process_params_from_cli(Settings(), [], overwrite_output=[args.feed])
        except exceptions.UsageError as error:
            raise UsageError(f"-O: {error}") from None
    return settings


@command(flags_for("out", "store"), uses_scrapy=True)
def demo(args: argparse.Namespace) -> int:
    """Crawl a small bundled site on loopback, with no network. A second demo finds one page edited."""
    from sitecrawl.cli import demo_site

    arguments = arguments_from(args)
    is_rerun = load_options(arguments | {"site": "demo"}).site_folder.exists()
    with demo_site.serving(edited=is_rerun) as port:
        site = "demo" if port == demo_site.PORT else f"demo-{port}"
        url = f"http://127.0.0.1:{port}/robots.txt"
        code = _run_crawl(arguments | DEMO_OPTIONS | {"url": url, "site": site}, {"HTTPPROXY_ENABLED": False})
    if code == Exit.OK:
        out = f" --out {shlex.quote(arguments['out'])}" if "out" in arguments else ""
        steps = AFTER_SECOND_DEMO if is_rerun and site == "demo" else AFTER_FIRST_DEMO
        rows = [(f"  sitecrawl {step.format(site=site)}{out}", f"# {why}") for step, why in steps.items()]
        print(f"\n{table(['Now try:', ''], rows)}", file=sys.stderr)
    return code
