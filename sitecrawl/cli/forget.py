"""Remove a site, or its pages that match, from the store, the search index and the output folder."""

import argparse
import sys
from pathlib import Path

from sitecrawl import search
from sitecrawl.cli.shared import INDEX_OPTIONS, add_site, open_site
from sitecrawl.cli.streams import warn
from sitecrawl.config import Options
from sitecrawl.display import counted, printable
from sitecrawl.errors import Exit, SitecrawlError, UsageError
from sitecrawl.release.archive import Archive
from sitecrawl.run.forget import forget_pages, forget_site, matching_pages
from sitecrawl.search import remote
from sitecrawl.service.records import Job
from sitecrawl.store import SiteLock, SiteStore, State

SHOWN_PAGES = 5


def configure(parser: argparse.ArgumentParser) -> None:
    add_site(parser, *INDEX_OPTIONS)
    parser.add_argument(
        "--matching",
        action="append",
        metavar="PATTERN",
        help="only the pages whose URL matches, as in --exclude; may be given several times",
    )
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument(
        "--leave-remote", action="store_true", help="go ahead although its chunks stay on a search server"
    )


def run(args: argparse.Namespace) -> int:
    with open_site(args) as (site, options):
        options = search.as_crawled(site, options)
        # With several servers, each command clears the one that it names.
        if remote.name_of(options) is None:
            _refuse_other_servers(site, options, args)
        return _forget_pages(site, options, args) if args.matching else _forget_site(site, options, args)


def _forget_site(site: SiteStore, options: Options, args: argparse.Namespace) -> int:
    size = f"{counted(site.pages.count(state=State.LIVE), 'page')} and {counted(site.runs.count(), 'run')}"
    _confirm(args, f"Forget {site.name} in {site.store.location}, with its {size}, and delete its releases?")
    with SiteLock(site):
        if not args.leave_remote and (chunks := remote.forget(site, options)):
            print(f"{remote.name_of(options)}: {counted(chunks, 'chunk')} deleted.")
        _refuse_other_servers(site, options, args)
        site.store.table(Job, "").delete(site_name=site.name)
        kept = forget_site(site, options)
    print(f"Forgot {site.name}, with its {size}.")
    for path in kept:
        print(printable(f"Kept {path}: {_why_kept(path)}."))
    return Exit.OK


def _why_kept(path: Path) -> str:
    if path.is_symlink():
        return "it is a link, which was not followed"
    return "its files are not ours, or were edited" if path.is_dir() else "it is not ours, or was edited"


def _forget_pages(site: SiteStore, options: Options, args: argparse.Namespace) -> int:
    patterns = [pattern.strip() for pattern in args.matching]
    if not all(patterns):
        raise UsageError("--matching: the pattern is empty")
    try:
        pages = matching_pages(site, patterns)
    except ValueError as error:
        raise UsageError(f"--matching: {error}") from None
    if not pages:
        print(f"No page of {site.name} matches.")
        return Exit.OK
    live = sum(page.state == State.LIVE for page in pages)
    examples = "".join(f"  {printable(page.url)}\n" for page in pages[:SHOWN_PAGES])
    if len(pages) > SHOWN_PAGES:
        examples += "  …\n"
    what = f"{counted(len(pages), 'URL')} of {site.name}, with {counted(live, 'live page')}"
    _confirm(args, f"{examples}Forget {what}?")
    with SiteLock(site):
        forgotten = forget_pages(site, options, patterns)
    print(f"Forgot {what}. Unless exclude leaves them out, the next crawl stores them again.")
    for env in forgotten.environments:
        active = Archive(site).active(env)
        print(f"{env} has release {active.id}, with {counted(active.urls, 'URL')}.")
    for fault in forgotten.synced.faults():
        warn(f"search index: {fault}; sitecrawl sync tries again")
    for server in remote.out_of_reach(site, options):
        warn(f"run sitecrawl sync for {server}")
    return Exit.PARTIAL if forgotten.synced.faults() else Exit.OK


def _refuse_other_servers(site: SiteStore, options: Options, args: argparse.Namespace) -> None:
    """Once the store has forgotten the ids of the site's chunks, nobody could delete them."""
    if not args.leave_remote and (servers := remote.out_of_reach(site, options)):
        raise UsageError(f"{site.name} has chunks in {' and in '.join(servers)}; or give --leave-remote")


def _confirm(args: argparse.Namespace, question: str) -> None:
    if args.yes:
        return
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer:
        print(file=sys.stderr)
        raise UsageError("there is nobody to ask, so nothing was forgotten: give --yes")
    if answer.strip().lower() not in ("y", "yes"):
        raise SitecrawlError("nothing was forgotten")
