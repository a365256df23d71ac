"""Decides whether a page's absence from this run's sitemaps proves that it was delisted.

Each function returns the doubt that it has, as an error of the run, or "" if it has none.
"""

from itertools import islice

from sitecrawl import urls
from sitecrawl.run.intake import Intake
from sitecrawl.run.session import Session
from sitecrawl.sources.discovery import Discovery
from sitecrawl.sources.sitemap_tree import hides_pages
from sitecrawl.store import batched
from sitecrawl.store.records import IN_THE_SITEMAP

STARTS = "starts"  # a note: for each start URL, the top-level sitemaps that it has led to
ACCEPT = "allow_mass_removal accepts that"


def compare_roots(session: Session, discovery: Discovery) -> str:
    """Set what the plan speaks for, from the top-level sitemaps that each start URL has led to."""
    site, plan, tree = session.site, session.plan, discovery.tree
    files, starts = tree.files, site.note(STARTS, {})
    plan.exhaustive = not any(map(hides_pages, files.values()))
    # Our release has overwritten a sitemap, so nothing shows what that would list today.
    is_overwritten = any(file.had_entries and not file.redirects_to for file in tree.own_files)
    if tree.reads_own or is_overwritten:
        return ""
    before = starts.get(plan.source, {"origin": discovery.searched, "roots": [], "has_pages": False})
    read = {url for url, file in files.items() if file.kind or file.reason == "repeated"}
    read |= {file.url for file in tree.own_files if file.redirects_to in read}
    vanished = [url for url in before["roots"] if read.isdisjoint(_moves_of(url))]
    is_same_origin = discovery.searched == before["origin"]
    # Only the site's own robots.txt can withdraw a sitemap. Otherwise we may have been led astray.
    is_certain = not discovery.searched or (discovery.is_named and is_same_origin)
    has_pages = any(file.entries for file in files.values() if file.kind != "index")
    doubt = f"{vanished[0]}: no longer found" if vanished and not is_certain else ""
    if before["has_pages"] and not has_pages:  # as when an emptied sitemap has a new name
        doubt = f"{plan.start}: it led to pages and now leads to none"
    if not plan.exhaustive or session.options.allow_mass_removal:
        doubt = ""
    plan.exhaustive &= not doubt
    if plan.exhaustive or is_same_origin:
        roots = {url for url in read if not files[url].depth}.union(() if plan.exhaustive else vanished)
        has_pages |= before["has_pages"] and not plan.exhaustive
        starts[plan.source] = {"origin": discovery.searched, "roots": sorted(roots), "has_pages": has_pages}
        site.set_note(STARTS, starts)
    # Start URLs that lead to the same sitemaps speak for each other.
    plan.speaks_for = [
        start
        for start, known in starts.items()
        if start == plan.source or (known["roots"] and read.issuperset(known["roots"]))
    ]
    return doubt and f"{doubt}; {ACCEPT}"


def check_scope(session: Session, intake: Intake) -> str:
    """Sitemaps that list only what is out of scope are more likely wrong than the whole site gone."""
    origins = ", ".join(islice(intake.foreign_origins, 3))
    if intake.out_of_scope and not intake.in_scope:
        session.plan.exhaustive = False
        if origins:
            cause = f"they are on {origins}, which allowed_hosts does not name"
        else:
            cause = "none is a valid URL that passes include, exclude and the start URL's folder"
        return f"all {intake.out_of_scope:,} URLs are out of scope, so nothing is removed: {cause}"
    if origins and not session.options.allow_mass_removal and (count := _misdirected(session, intake)):
        session.plan.exhaustive = False
        return (
            f"{count:,} stored pages are no longer listed, and the sitemaps name {origins} instead, as "
            f"when a proxy's origin shows through. Nothing is removed; {ACCEPT}"
        )
    return ""


def _misdirected(session: Session, intake: Intake) -> int:
    """Count the stored pages whose own sitemap now lists other hosts only, or their path on another host."""
    site, foreign_sitemaps, count = session.site, intake.foreign_sitemaps, 0
    for batch in batched(site.pages.scan(["sources", "found_in"], state=IN_THE_SITEMAP)):
        listed = site.listings.get_many((page.url for page in batch), ["sitemap"])
        absent = [
            page for page in batch if page.sources and not (page.url in listed and listed[page.url].sitemap)
        ]
        for page in (page for page in absent if session.plan.source in page.sources):
            elsewhere = [origin + urls.path(page.url) for origin in intake.foreign_origins]
            count += page.found_in in foreign_sitemaps or bool(site.listings.get_many(elsewhere, ["url"]))
    return count


def _moves_of(url: str) -> list[str]:
    """Where a sitemap is after its site has moved to https or www, or back."""
    if url.startswith("file:"):
        return [url]
    return [origin + urls.path(url) for origin in urls.twin_origins(url)]
