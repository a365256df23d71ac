"""The commands for what a site publishes: its releases, their announcement, and its redirect rules."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from urllib.parse import unquote

from pydantic import TypeAdapter, ValidationError

from sitecrawl import release, urls
from sitecrawl.cli.arguments import (
    LOCATION,
    argument,
    arguments_from,
    command,
    flags_for,
    open_site,
    site_and_flags_for,
    switch,
)
from sitecrawl.cli.output import print_json, table, warn
from sitecrawl.config import Options, load_options
from sitecrawl.config.logins import OF_A_CRAWL
from sitecrawl.config.sitefile import describe
from sitecrawl.config.values import EnvName
from sitecrawl.display import moment, write_csv
from sitecrawl.errors import Exit, UsageError
from sitecrawl.memory import Memory, check_store
from sitecrawl.release.archive import Archive
from sitecrawl.release.building import NO_BASE
from sitecrawl.release.entries import Addresses
from sitecrawl.release.redirects import SERVERS, rule
from sitecrawl.release.settings import load_settings
from sitecrawl.store import SiteLock, SiteStore, open_store

FORCE_HELP = "accept a release that is incomplete, has lost many URLs or forbids crawling"


@command(site_and_flags_for(), switch("--json", "print a line for each, with its files' hashes"))
def releases(args: argparse.Namespace) -> None:
    """List a site's releases, newest first, with the environments in which each is active."""
    with open_site(args) as (site, _):
        archive = Archive(site)
        active = {each.name: each.history[-1] for each in archive.environments.scan()}
        newest_first = sorted(archive.releases.scan(), key=lambda each: -each.created_at)
    rows = []
    for each in newest_first:
        created = moment(each.created_at)
        environments = [name for name, identifier in active.items() if identifier == each.id]
        if args.json:
            print_json(asdict(each) | {"created_at": created, "environments": environments})
        rows.append((each.id, created, each.urls, each.unfetched, ", ".join(environments)))
    if not args.json:
        print(table(("RELEASE", "CREATED", "URLS", "UNFETCHED", "ACTIVE IN"), rows))


@command(
    site_and_flags_for(),
    argument("--from", dest="source", metavar="ENV", required=True, help="where it is active"),
    argument("--to", dest="target", metavar="ENV", required=True, help="where it should be"),
    switch("--force", FORCE_HELP),
)
def promote(args: argparse.Namespace) -> None:
    """Check a release's hashes and make it active in another environment: the same bytes, with no rebuild."""
    source, target = _env_name("--from", args.source), _env_name("--to", args.target)
    with open_site(args) as (site, options), SiteLock(site):
        changed = release.promote(site, source, target, force=args.force)
        _export_and_print(site, options.site_folder, target, changed=changed)


def _env_name(flag: str, value: str) -> str:
    try:
        return TypeAdapter(EnvName).validate_python(value)
    except ValidationError as error:
        raise UsageError(f"{flag}: {describe(error)[1]}") from None


@command(
    site_and_flags_for("env"),
    argument("--to", metavar="RELEASE", default="", help="a release's id, in place of the previous"),
    switch("--force", FORCE_HELP),
)
def rollback(args: argparse.Namespace) -> None:
    """Return an environment to its previous release. Run it again to go further back."""
    with open_site(args) as (site, options), SiteLock(site):
        changed = release.rollback(site, options.env, args.to, force=args.force)
        _export_and_print(site, options.site_folder, options.env, changed=changed)


@command(site_and_flags_for("env"))
def export(args: argparse.Namespace) -> None:
    """Write an environment's active release from the store to OUT/SITE/ENV, checking its hashes."""
    # An export only reads the store, so it takes no lock and works during a crawl.
    with open_site(args) as (site, options):
        _export_and_print(site, options.site_folder, options.env)


@command(
    argument("file", nargs="?", metavar="FILE", help="a site file, in YAML or JSON"),
    flags_for("site", "env", "public_base_url", "max_sitemap_bytes", "allow_mass_removal", *LOCATION),
)
def build(args: argparse.Namespace) -> Exit:
    """Make a release without a crawl, from a site file or, with --site alone, from the saved settings."""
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

    check_store(options)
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


def _build(site: SiteStore, options: Options) -> Exit:
    with SiteLock(site):
        published = release.build(site, options)
        # A build is no reason to change how the site is searched.
        given = options.model_dump(include={"public_base_url", "sources"}, exclude_none=True)
        Memory(site, for_crawl=False).keep(Options.model_validate(given))
    if published.release:
        _print_active(site, options.env, published.files, changed=published.changed)
    if published.refusal:
        warn(published.refusal)
    return Exit.PARTIAL if published.refusal else Exit.OK


@command(site_and_flags_for("env"))
def announce(args: argparse.Namespace) -> Exit:
    """After a deploy, tell IndexNow of each URL of the active release that has come, changed or gone."""
    from sitecrawl.release import indexnow

    with open_site(args) as (site, options), SiteLock(site):
        result = indexnow.announce(site, options.env, options.user_agent)
    print_json({"site": site.name, "env": options.env, "sent": result.sent, "left": result.left})
    for error in result.errors:
        warn(error)
    return Exit.OK if not result.errors else Exit.PARTIAL if result.sent else Exit.FAILED


@command(site_and_flags_for(), argument("--format", choices=[*SERVERS, "csv"], required=True))
def redirects(args: argparse.Namespace) -> None:
    """Print a rule for each lost URL whose text has clearly moved. Add them to the rules that you have."""
    from sitecrawl.audit.findings import rows_of

    with open_site(args) as (site, _):
        run = site.last_run()
        if not (run and run.settled and run.options.get("check_links")):
            raise UsageError(f"only a link check finds lost URLs: first crawl {site.name} with --check-links")
        lost, addresses = list(rows_of(site, "lost_url")), Addresses.of(site, load_settings(site))
    moves = {  # nginx refuses a location that is given twice, however it is spelt
        unquote(row.url): [urls.normalize(addresses.public(url)) for url in (row.url, row.target)]
        for row in lost
        if row.target
    }
    if args.format == "csv":
        write_csv(sys.stdout, ("from", "to"), moves.values())
        written = len(moves)
    else:
        origin = addresses.public_origin
        rules = [text for old, new in moves.values() if (text := rule(args.format, origin, old, new))]
        sys.stdout.writelines(f"{text}\n" for text in rules)
        written = len(rules)
    if left := len(lost) - written:
        warn(f"{left:,} of the lost URLs got no rule; see sitecrawl findings {site.name} --code lost_url")


def _export_and_print(site: SiteStore, folder: Path, env: str, *, changed: bool = False) -> None:
    _print_active(site, env, release.export(site, folder, env), changed=changed)


def _print_active(site: SiteStore, env: str, files: list[Path], *, changed: bool) -> None:
    """The line that build, promote, rollback and export all end with."""
    active = Archive(site).active(env)
    facts = {"site": site.name, "env": env, "release": active.id, "changed": changed, "urls": active.urls}
    print_json(facts | {"files": [str(path) for path in files]})
