"""Crawl a site: store its pages, keep the search index in step, and write its sitemap and a report."""

import argparse
from typing import Any

from sitecrawl.cli.shared import add_options, arguments_from
from sitecrawl.config import OPTIONS
from sitecrawl.errors import UsageError

USES_SCRAPY = True
NOT_FOR_A_CRAWL = ("url", "broker", "api_key")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "url", nargs="?", metavar="URL", default=argparse.SUPPRESS, help=OPTIONS["url"].description
    )
    parser.add_argument("--url", default=argparse.SUPPRESS, help=argparse.SUPPRESS)
    add_options(parser, [name for name in OPTIONS if name not in NOT_FOR_A_CRAWL])
    parser.add_argument("-O", dest="feed", metavar="FILE", help="Also export the pages, as Scrapy's -O does.")
    parser.add_argument(
        "-s", dest="settings", metavar="NAME=VALUE", action="append", default=[], help="A Scrapy setting."
    )


def run(args: argparse.Namespace) -> int:
    return crawl(arguments_from(args), _scrapy_settings(args))


def crawl(arguments: dict[str, Any], settings: dict[str, Any]) -> int:
    from sitecrawl.spiders.launch import announce, run_spider
    from sitecrawl.spiders.sitemap import SitemapSpider

    return announce(run_spider(SitemapSpider, arguments, settings))


def _scrapy_settings(args: argparse.Namespace) -> dict[str, Any]:
    from scrapy import exceptions
    from scrapy.settings import Settings
    from scrapy.utils.conf import feed_process_params_from_cli

    if not all("=" in setting for setting in args.settings):
        raise UsageError("-s takes NAME=VALUE")
    settings = dict(setting.split("=", 1) for setting in args.settings)
    if args.feed:
        try:
            settings["FEEDS"] = feed_process_params_from_cli(Settings(), [], overwrite_output=[args.feed])
        except exceptions.UsageError as error:
            raise UsageError(f"-O: {error}") from None
    return settings
