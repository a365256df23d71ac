"""What a finished run has to say beyond its counts: what it still waits for, and what would have helped."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from sitecrawl import outcomes
from sitecrawl.config import Options
from sitecrawl.report.findings import Finding
from sitecrawl.report.text import counted
from sitecrawl.search.remote import out_of_reach
from sitecrawl.sources.link_rules import looks_like_document
from sitecrawl.store import RunRecord, SiteStore, State
from sitecrawl.store.plan import Plan
from sitecrawl.store.records import IN_THE_SITEMAP

EXAMPLES = 3
# A page is stale for such a reason after a temporary redirect, or when its document became unreadable.
NO_PROOF = ["noindex", "robots_txt", "not_text", "host", "pattern", *outcomes.UNREAD_DOCUMENTS]


def waiting(site: SiteStore, run: RunRecord, plan: Plan) -> Iterator[str]:
    """Each way in which the store may differ from a fresh crawl, though nothing failed."""
    if pages := _some(site, state=State.LIVE, why="removal_waits"):
        yield f"the removal of {pages} waits: no longer listed or linked, which this run cannot prove"
    if pages := _some(site, state=[*IN_THE_SITEMAP, State.ALIAS], reason="soft_404", run=run.number):
        yield f"the removal of {pages} waits: a soft 404 counts after {outcomes.SOFT_404_RUNS} runs in a row"
    if pages := _some(site, state=State.LIVE, why=NO_PROOF):
        yield f"the last good text of {pages} is kept: the latest answer is neither a page nor a removal"
    if plan.carried_over:
        yield (
            f"checked before this run was interrupted, and not again: {counted(plan.carried_over, 'page')}; "
            "the next run sees what has changed since"
        )


def hints(
    site: SiteStore, plan: Plan, options: Options, reasons: dict[str, int], findings: Sequence[Finding]
) -> Iterator[str]:
    """The options and commands that would have helped."""
    for trap in plan.traps:
        yield f"the links of one part of the site never end; to leave it out: --exclude {shlex.quote(trap)}"
    if reasons.get("link_depth") and site.listings.count(reason="link_depth", detail=""):
        yield f"some pages lie over {options.max_link_depth} links deep; a higher max_link_depth reaches them"
    if options.follow_links and reasons == {"noindex": 1}:
        yield "the start page is noindex and leads nowhere; respect_noindex=false stores and follows it"
    if plan.reads_own_release:
        yield "the only sitemap is our own release, which can list no new page; follow_links finds those"
    elif not options.follow_links and any(finding.code == "unlisted" for finding in findings):
        yield "pages link to others that no sitemap lists; follow_links crawls those too"
    if reasons.get("not_text") and not options.documents and _lists_documents(site):
        yield "some of the files are PDF or Office documents; the option documents stores them as pages"
    if left_out := site.pages.count(state=State.LIVE, why="unchecked"):
        yield (
            f"the filters now leave out {counted(left_out, 'stored page')}, kept as stale; "
            f"to remove them: sitecrawl forget {shlex.quote(site.name)} --matching PATTERN"
        )
    if not options.dry_run:
        for index in out_of_reach(site, options):
            yield f"this run did not update the search index {index}"


def _some(site: SiteStore, **where: Any) -> str:
    """As "2 pages (URL, URL)", or empty if there is none."""
    if not (count := site.pages.count(**where)):
        return ""
    examples = [page.url for page in islice(site.pages.scan(["url"], batch_size=EXAMPLES, **where), EXAMPLES)]
    return f"{counted(count, 'page')} ({', '.join(examples)}{', …' if count > EXAMPLES else ''})"


def _lists_documents(site: SiteStore) -> bool:
    files = site.pages.scan(["content_type"], state=State.FILE)
    return any(looks_like_document(file.url, file.content_type) for file in islice(files, 5000))
