"""Makes a run's frontier from its sitemaps, and decides whether a page that they lack counts as delisted."""

import logging
from itertools import islice

from sitecrawl import urls
from sitecrawl.crawl.frontier import Frontier
from sitecrawl.crawl.intake import Intake
from sitecrawl.crawl.leads import unlisted_pages
from sitecrawl.crawl.session import Session
from sitecrawl.crawl.shortcuts import CarryOver, DateSkipping
from sitecrawl.fetch.policy import Policy
from sitecrawl.outcomes import Reason
from sitecrawl.release.archive import Archive
from sitecrawl.sitemaps.discovery import Discovery
from sitecrawl.sitemaps.tree import History, hides_pages
from sitecrawl.store import Range, SitemapFile, batched
from sitecrawl.store.plan import STARTS
from sitecrawl.store.records import IN_THE_SITEMAP
from sitecrawl.store.site import KEPT_RUNS

logger = logging.getLogger(__name__)

ACCEPT = "allow_mass_removal accepts that"


class Planner:
    def __init__(
        self,
        session: Session,
        policy: Policy,
        frontier: Frontier,
        carry_over: CarryOver,
        skipping: DateSkipping,
    ) -> None:
        self.intake = Intake(session)
        self._session, self._site, self._plan = session, session.site, session.plan
        self._options = session.options
        self._policy = policy
        self._frontier = frontier
        self._carry_over = carry_over
        self._skipping = skipping

    def history(self) -> History:
        site = self._site
        plans = (run.plan for run in site.runs.scan(["plan"], settled=True))
        hosts = {host for plan in plans for host in plan.get("start_hosts", ())}
        return History(site.sitemaps.scan(), site.note(STARTS, {}), Archive(site).made, hosts)

    def plan(self, discovery: Discovery) -> None:
        """Call this when every sitemap has been read into the intake."""
        plan, policy, local_file = self._plan, self._policy, self._options.sitemap_file
        plan.start, plan.start_hosts = discovery.start, policy.scope.start_hosts
        plan.folder, plan.home = policy.scope.folder, policy.scope.home
        retired = (each for old in self._session.retired for each in _with_schemes(old))
        plan.retired = sorted(set(map(urls.normal_or_empty, retired)) - {"", plan.start})
        plan.allow_private = policy.addresses.allow_private
        plan.local_file = local_file.name if local_file else ""
        plan.reads_own_release = discovery.tree.reads_own
        plan.follows_links = discovery.follows_links
        plan.start_page = discovery.start_page if plan.follows_links else ""
        plan.found = discovery.has_something_to_crawl
        self._record_files(list(discovery.tree.files.values()))
        if plan.found:  # or else the last good run's listings stay, for `explain`
            self._compare_roots(discovery)
            self._fill_frontier()
            self._check_scope()
            self._session.save()

    def _record_files(self, files: list[SitemapFile]) -> None:
        site, run = self._site, self._session.record.number
        for origin, text in self._policy.robots.texts().items():
            site.set_robots_txt(origin, text)
        for number, file in enumerate(files):
            file.run, file.number = run, number
        for batch in batched(files):
            site.sitemaps.put(batch)
        if self._plan.found:
            site.sitemaps.delete(run=Range(up_to=run - KEPT_RUNS))

    def _fill_frontier(self) -> None:
        session, options, refusal = self._session, self._options, self._policy.refusal
        if session.is_resumed:
            logger.info("Resuming run %d", session.record.number)
            self._carry_over.remember_confirmations()
        if self._plan.follows_links:
            self._plan.takes_turns = bool(options.max_pages and self._outgrows(options.max_pages))
            self.intake.add_start_page(self._plan.start_page, refusal(self._plan.start_page))
        elif options.max_pages:
            self.intake.add_stored_pages(unlisted_pages(session, refusal))
        self._plan.has_frontier = True
        batches = self.intake.listings()
        self._frontier.replace(map(self._skipping.skip, batches) if options.refresh == "lastmod" else batches)
        if session.is_resumed:
            self._carry_over.apply(self._frontier.waiting())

    def _outgrows(self, cap: int) -> bool:
        """Whether the site is known to have more URLs than a run may check."""
        site = self._site
        own = (page for page in site.pages.scan(["sources"]) if any(map(self._plan.owns, page.sources)))
        return site.listings.count(position=0) > 0 or any(islice(own, cap, None))

    def _compare_roots(self, discovery: Discovery) -> None:
        """Compare the top-level sitemaps with those that the start URL led to before.

        If one has vanished, its pages may only be out of sight, so the run is not exhaustive.
        """
        plan, tree, searched = self._plan, discovery.tree, discovery.searched
        files, starts = tree.files, self._site.note(STARTS, {})
        plan.exhaustive = not any(map(hides_pages, files.values()))
        # Our release has overwritten a sitemap, so nothing shows what that would list today.
        if tree.reads_own or any(file.had_entries and not file.redirects_to for file in tree.own_files):
            return

        before = starts.get(plan.source, {"origin": searched, "roots": [], "has_pages": False})
        read = {url for url, file in files.items() if file.kind or file.reason is Reason.REPEATED}
        read |= {file.url for file in tree.own_files if file.redirects_to in read}
        vanished = [url for url in before["roots"] if read.isdisjoint(_on_twin_origins(url))]
        has_pages = any(file.entries for file in files.values() if file.kind != "index")
        is_same_origin = searched == before["origin"]
        # A sitemap was withdrawn if the start URL is itself a sitemap, or the same robots.txt names others.
        is_withdrawn = not searched or (discovery.is_named and is_same_origin)
        if plan.exhaustive and not self._options.allow_mass_removal:
            if before["has_pages"] and not has_pages:  # as when an emptied sitemap has a new name
                self._doubt(f"{plan.start}: it led to pages and now leads to none; {ACCEPT}")
            elif vanished and not is_withdrawn:
                self._doubt(f"{vanished[0]}: no longer found; {ACCEPT}")

        if plan.exhaustive or is_same_origin:
            roots = {url for url in read if not files[url].depth}.union(() if plan.exhaustive else vanished)
            has_pages |= before["has_pages"] and not plan.exhaustive
            starts[plan.source] = {"origin": searched, "roots": sorted(roots), "has_pages": has_pages}
            self._site.set_note(STARTS, starts)
        plan.speaks_for = [
            start
            for start, known in starts.items()
            if start == plan.source or (known["roots"] and read.issuperset(known["roots"]))
        ]

    def _check_scope(self) -> None:
        """Sitemaps that list only what is out of scope are more likely wrong than the whole site gone."""
        intake = self.intake
        origins = ", ".join(islice(intake.foreign_origins, 3))
        if intake.out_of_scope and not intake.in_scope:
            if origins:
                cause = f"they are on {origins}, which allowed_hosts does not name"
            else:
                cause = "none is a valid URL that passes include, exclude and the start URL's folder"
            self._doubt(f"all {intake.out_of_scope:,} URLs are out of scope, so nothing is removed: {cause}")
        elif origins and not self._options.allow_mass_removal and (count := self._count_misdirected()):
            self._doubt(
                f"{count:,} stored pages are no longer listed, and the sitemaps name {origins} instead, as "
                f"when a proxy's origin shows through. Nothing is removed; {ACCEPT}"
            )

    def _count_misdirected(self) -> int:
        """The stored pages whose own sitemap now lists other hosts only, or their path on another host."""
        site, foreign_sitemaps, count = self._site, self.intake.foreign_sitemaps, 0
        for batch in batched(site.pages.scan(["sources", "found_in"], state=IN_THE_SITEMAP)):
            listings = site.listings.get_many((page.url for page in batch), ["sitemap"])
            listed = {url for url, listing in listings.items() if listing.sitemap}
            for page in batch:
                if self._plan.source in page.sources and page.url not in listed:
                    elsewhere = [origin + urls.path(page.url) for origin in self.intake.foreign_origins]
                    count += page.found_in in foreign_sitemaps or bool(site.listings.count(url=elsewhere))
        return count

    def _doubt(self, error: str) -> None:
        """This run's sitemaps will prove no page delisted."""
        self._plan.exhaustive = False
        self._plan.note_error(error)


def _on_twin_origins(url: str) -> list[str]:
    """Where a sitemap is after its site has moved to https or www, or back."""
    if url.startswith("file:"):
        return [url]
    return [origin + urls.path(url) for origin in urls.twin_origins(url)]


def _with_schemes(address: str) -> list[str]:
    return [address] if "://" in address else [f"http://{address}", f"https://{address}"]
