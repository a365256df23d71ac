"""Which checks a run gets, and in which order."""

from collections.abc import Iterable

from sitecrawl.audit.findings import Collector, Finding
from sitecrawl.audit.hreflang import check_hreflang
from sitecrawl.audit.links import check_anchors, check_link_targets, check_orphans, check_unlisted
from sitecrawl.audit.moves import check_lost
from sitecrawl.audit.seo import check_seo
from sitecrawl.audit.site import AuditedSite
from sitecrawl.audit.sitemaps import check_files, check_listed, check_release
from sitecrawl.config import Options
from sitecrawl.fetch.scope import Scope
from sitecrawl.outcomes import Reason
from sitecrawl.sitemaps.tree import has_overwritten
from sitecrawl.store import RunRecord, SiteStore
from sitecrawl.store.plan import Plan
from sitecrawl.store.site import DISCOVERED


def audit_run(
    site: SiteStore,
    run: RunRecord,
    plan: Plan,
    options: Options,
    release_warnings: Iterable[tuple[str, str, str]] = (),
) -> list[Finding]:
    """Run the checks and store their rows. The caller holds the site's lock."""
    audited = AuditedSite(site, run, options, Scope.of(options, plan))
    collector = Collector(site, run, options)
    files = site.sitemaps_of(run.number)
    check_files(files, collector)
    if run.settled:  # until then the listings may be an earlier run's, and the pages' states are not final
        check_listed(audited, collector)
        check_hreflang(audited, collector)
        check_link_targets(audited, collector)
        if options.check_links:
            check_anchors(audited, collector)
            check_lost(site, collector)
        # Absence says nothing if only feeds list pages, or if our release has overwritten a sitemap.
        has_full_lists = any(file.kind in ("urlset", "text") for file in files) and not has_overwritten(files)
        is_all_listed = plan.exhaustive and has_full_lists
        if is_all_listed:
            check_unlisted(audited, collector)
        if options.audit == "seo":
            check_seo(audited, collector)
            # A page that was not fetched might hold the one link to a seeming orphan.
            unfetched = (site.listings.count(reason=Reason.CAP, **way) for way in DISCOVERED)
            if is_all_listed and not any(unfetched):
                check_orphans(audited, collector)
    check_release(site, release_warnings, collector)
    return collector.finish()
