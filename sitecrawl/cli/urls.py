"""The `urls` command, which reads sitemaps and stores nothing."""

import argparse
import logging
from pathlib import Path

from sitecrawl.cli.arguments import argument, arguments_from, command, flags_for
from sitecrawl.cli.paths import names_a_sitemap_file
from sitecrawl.config import load_options
from sitecrawl.config.logins import OF_A_CRAWL
from sitecrawl.config.values import expand_home
from sitecrawl.errors import Exit, SitecrawlError, SitemapError, UsageError
from sitecrawl.sitemaps import SitemapReader, describe_repair, print_entries
from sitecrawl.store import batched

logger = logging.getLogger(__name__)

OPTIONS = (
    *("config", "allowed_hosts", "max_depth", "max_sitemap_bytes", "user_agent", "fetch_timeout_seconds"),
    *("max_concurrency", "throttle_milliseconds", "allow_private_hosts", "http_auth", "http_headers"),
    *("login", "cookies_file", "login_hosts"),
)


@command(
    argument("source", metavar="URL_OR_FILE", help="a sitemap, robots.txt, home page, domain or file"),
    argument("--url", help="Where a local file was found, to resolve its relative locations."),
    flags_for(*OPTIONS),
    uses_scrapy=True,
)
def urls(args: argparse.Namespace) -> int:
    """Print a JSON line for each entry of a site's sitemaps, or of a local file. No page is fetched."""
    source, arguments = args.source, arguments_from(args)
    if names_a_sitemap_file(source):
        return _list_file(Path(expand_home(source)), args)

    from sitecrawl.runner.launch import run_spider, spider_result
    from sitecrawl.spiders.storeless import ListingSpider

    return int(spider_result(run_spider(ListingSpider, arguments | {"url": source})))


def _list_file(path: Path, args: argparse.Namespace) -> int:
    logging.basicConfig(format="%(message)s")
    options = load_options(arguments_from(args), unneeded=OF_A_CRAWL)
    try:
        with path.open("rb") as file:
            body = file.read(options.max_sitemap_bytes + 1)
        url = options.url if args.url and options.url else path.absolute().as_uri()
        reader = SitemapReader(body, url, max_bytes=options.max_sitemap_bytes)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except SitemapError as error:
        raise SitecrawlError(f"{path}: {error}") from None
    for entries in batched(reader):
        print_entries(entries, str(path))
    for code, repair in reader.repairs.items():
        logger.warning("%s: %s", path, describe_repair(code, *repair))
    return Exit.OK if reader.complete else Exit.PARTIAL
