"""What a run advises: the options and commands that would have helped."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import islice

from sitecrawl.audit.catalogue import codes_named
from sitecrawl.audit.findings import Finding
from sitecrawl.config import Options
from sitecrawl.display import counted
from sitecrawl.links import looks_like_document
from sitecrawl.memory import all_starts
from sitecrawl.outcomes import Reason
from sitecrawl.search.remote import out_of_reach
from sitecrawl.sitemaps.tree import has_overwritten
from sitecrawl.store import ChangeKind, RunRecord, SiteStore, State
from sitecrawl.store.plan import Plan, start_key

SAMPLED_FILES = 5000  # for a hint, which is not worth a scan of millions


def hints(
    site: SiteStore,
    run: RunRecord,
    plan: Plan,
    options: Options,
    reasons: dict[str, int],
    findings: Sequence[Finding],
) -> Iterator[str]:
    if run.number == 1 and not (options.site or options.config or options.dry_run):
        for name in sorted(_others_with_start(site, plan.start)):
            yield f"this is a new site, but {name} has the same start URL; for that one, give site={name}"
    if plan.follows_links:
        yield from _where_links_ended(site, run, plan, options, reasons)
        is_replaced = plan.reads_own_release or has_overwritten(site.sitemaps_of(run.number))
        if is_replaced and (count := _newly_followed(site, run)):
            yield (
                f"our release has replaced the site's sitemap, so links are followed, which adds "
                f"{counted(count, 'page')}; `sitecrawl changes` names them, and exclude keeps any out"
            )
    elif plan.reads_own_release:
        yield "the only sitemap is our own release, which can list no new page; follow_links finds those"
    elif any(finding.code == "unlisted" for finding in findings):
        yield "pages link to others that no sitemap lists; follow_links crawls those too"
    if reasons == {Reason.LOGIN_WALL: 1} and not options.has_login:
        yield "the site asks for a password; the option login signs in"
    if reasons.get(Reason.NOT_TEXT) and not options.documents and _lists_documents(site):
        yield "some of the files are PDF or Office documents; the option documents stores them as pages"
    gates = codes_named([*options.fail_on, *options.hold_on])
    if options.check_links and "lost_url" in gates and not run.since:
        yield "no lost_url can be found, as the store has no earlier run of this site to compare with"
    for index in () if options.dry_run else out_of_reach(site, options):
        yield f"this run did not update the search index {index}"


def _others_with_start(site: SiteStore, url: str) -> set[str]:
    """Anyone may be shown a public site's report, so that names no private site."""
    return {
        other.name
        for other, start in all_starts(site.store)
        if start_key(start.address) == start_key(url) and (site.is_private or not other.is_private)
    } - {site.name}


def _where_links_ended(
    site: SiteStore, run: RunRecord, plan: Plan, options: Options, reasons: dict[str, int]
) -> Iterator[str]:
    for trap in plan.traps:
        yield f"the links of one part of the site never end; to leave it out: --exclude {shlex.quote(trap)}"
    if Reason.TRAP in reasons and not plan.traps:  # no pattern would exclude that part alone
        for link in islice(site.uncapped_listings(["url"], reason=Reason.TRAP), 1):
            yield f"the links of one part of the site never end, and were cut at URLs such as {link.url}"
    if reasons.get(Reason.LINK_DEPTH):
        yield f"some pages lie over {options.max_link_depth} links deep; a higher max_link_depth reaches them"
    if reasons in ({Reason.STORED: 1}, {Reason.UNCHANGED: 1}):
        yield "no link leads on from the start page; if scripts write its menu, it needs Chromium"
    elif reasons == {Reason.NOINDEX: 1}:
        yield "the start page is noindex and leads nowhere; respect_noindex=false stores and follows it"
    elif Reason.NOINDEX in reasons and site.pages.count(why=Reason.NOINDEX, changed_in=run.number):
        # No finding names them, as no sitemap lists them.
        yield "pages that now say noindex were removed; on your own site, respect_noindex=false keeps them"
    elif Reason.NOINDEX in reasons and options.respect_noindex and not run.since and _is_dokuwiki(site):
        yield "DokuWiki marks a page noindex for days after each edit; respect_noindex=false keeps such pages"


def _is_dokuwiki(site: SiteStore) -> bool:
    return any("do=index" in each.url for each in site.uncapped_listings(["url"], reason=Reason.NOINDEX))


def _newly_followed(site: SiteStore, run: RunRecord) -> int:
    """The new pages, if the run before followed no links. The site may have left them unlisted on purpose."""
    before = site.runs.get_many([run.since], ["plan"]).get(run.since)
    if not before or before.plan.get("follows_links"):
        return 0
    return site.pages.count(change=ChangeKind.NEW, changed_in=run.number)


def _lists_documents(site: SiteStore) -> bool:
    files = site.pages.scan(["content_type"], state=State.FILE)
    return any(looks_like_document(file.url, file.content_type) for file in islice(files, SAMPLED_FILES))
