"""The commands that change a stored site without a crawl: `sync` and `forget`."""

import argparse
import sys
from pathlib import Path

from sitecrawl import search
from sitecrawl.cli.arguments import INDEX_OPTIONS, command, open_site, repeatable, site_and_flags_for, switch
from sitecrawl.cli.output import warn
from sitecrawl.config import Options
from sitecrawl.display import counted, printable
from sitecrawl.errors import Exit, SitecrawlError, UsageError
from sitecrawl.release.archive import Archive
from sitecrawl.search import remote
from sitecrawl.store import SiteLock, SiteStore, State

SHOWN_PAGES = 5


@command(
    site_and_flags_for(*INDEX_OPTIONS, "reset"),
    switch("--rebuild", "write every chunk again, and delete any other of the site"),
)
def sync(args: argparse.Namespace) -> int:
    """Send the site's search index what it lacks, without a crawl. The options that it is given last."""
    with open_site(args) as (site, options), SiteLock(site):
        options = search.adopt(site, options)
        result = search.sync(site, options, rebuild=args.rebuild)
        left_out = remote.out_of_reach(site, options)
    code = _tell_of_sync(result, options)
    for other in left_out:
        warn(f"this sync left out {other}")
    return code


def _tell_of_sync(result: search.SyncResult, options: Options) -> int:
    index = remote.name_of(options) or "Embedded index"
    print(f"{index}: {result.written} chunks written, {result.deleted} deleted, {result.failed} failed.")
    for error in result.errors:
        warn(error)
    return Exit.PARTIAL if result.faults() else Exit.OK


@command(
    site_and_flags_for(*INDEX_OPTIONS),
    repeatable("--matching", "PATTERN", "only the pages whose URL matches, as in --exclude; may be repeated"),
    switch("--yes", "do not ask"),
    switch("--leave-remote", "go ahead although its chunks stay on a search server"),
)
def forget(args: argparse.Namespace) -> int:
    """Remove a site, or its pages that match, from the store, the search index and the output folder."""
    with open_site(args) as (site, options):
        options = search.as_crawled(site, options)
        # With several servers, each command clears the one that it names.
        if remote.name_of(options) is None:
            _refuse_other_servers(site, options, args)
        return _forget_pages(site, options, args) if args.matching else _forget_site(site, options, args)


def _forget_site(site: SiteStore, options: Options, args: argparse.Namespace) -> int:
    from sitecrawl.forget import forget_site
    from sitecrawl.service.records import Job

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
    from sitecrawl.forget import forget_pages, matching_pages

    patterns = [pattern.strip() for pattern in args.matching]
    if not all(patterns):
        raise UsageError("--matching: the pattern is empty")
    try:
        pages = matching_pages(site, patterns)
    except ValueError as error:
        raise UsageError(f"--matching: {error}") from None
    if not pages:
        print(f"No page of {site.name} matches.")
        if not remote.is_configured(options):
            return Exit.OK
        with SiteLock(site):  # a restored server may hold pages that the store has not
            return _tell_of_sync(search.sync(site, options, compare=True), options)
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
    """Refuse while a search server holds the site's chunks: without the store, nothing could delete them."""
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
