"""Store a site file's settings and make a release, without a crawl. With --site alone, use the saved ones."""

import argparse

from sitecrawl import release
from sitecrawl.cli.export import print_active
from sitecrawl.cli.shared import LOCATION, add_options, arguments_from, open_site
from sitecrawl.config import Options, load_options
from sitecrawl.config.logins import OF_A_CRAWL
from sitecrawl.errors import Exit, UsageError
from sitecrawl.release.generate import NO_BASE
from sitecrawl.store import SiteLock, SiteStore, open_store


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a site file, in YAML or JSON")
    add_options(parser, ["site", "env", "public_base_url", "max_sitemap_bytes", *LOCATION])


def run(args: argparse.Namespace) -> int:
    if args.file:
        args.config = args.file
    options = load_options(arguments_from(args), unneeded=OF_A_CRAWL)
    if options.publication is None:
        if not options.site and options.config:
            raise UsageError(f"{options.config}: describes no site: it needs metadata.name or spec.seo")
        if not options.site:
            raise UsageError("give a site file, or --site to use the saved settings")
        args.site = options.site
        with open_site(args) as (site, options):
            return _build(site, options)

    seo = options.publication.seo
    needs_a_crawl = (seo.sitemap.enabled or seo.llms.enabled) and not options.public_base_url
    try:
        name, store = options.site_name, open_store(options.store_location, create=not needs_a_crawl)
    except UsageError:
        if needs_a_crawl and not options.store:
            raise UsageError(f"{options.config}: {NO_BASE}") from None
        raise
    with store:
        return _build(SiteStore(store, name), options)


def _build(site: SiteStore, options: Options) -> int:
    with SiteLock(site):
        published = release.build(site, options)
    print_active(site, options.env, published.files, changed=published.changed)
    return Exit.OK
