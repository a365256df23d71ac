"""A store filled as a finished run leaves it."""

import time
from dataclasses import asdict, replace

from sitecrawl.audit.findings import rows_of
from sitecrawl.config import Options
from sitecrawl.report.totals import Ending, build_report
from sitecrawl.store import Answer, Handling, Listing, Page, RunRecord, SitemapFile, State
from sitecrawl.store.plan import Plan

HOME = "https://example.com"
SITEMAP = f"{HOME}/sitemap.xml"


def at(path):
    return HOME + path if path.startswith("/") else path


class Filled:
    def __init__(self, site):
        self.site = site
        self.run = RunRecord(1, open=False, settled=True, started_at=time.time())
        self.plan = Plan(
            SITEMAP, ["example.com", "www.example.com"], found=True, exhaustive=True, has_frontier=True
        )
        self._count = 0
        self.sitemap(SITEMAP, entries=1)

    def next_run(self):
        """It finds all that the last run did."""
        since = self.run.number if self.run.settled else self.run.since
        self.run = replace(self.run, number=self.run.number + 1, since=since, settled=True, report={})
        self.site.sitemaps.update({"run": self.run.number})

    def sitemap(self, path, **values):
        self._count += 1
        self.site.sitemaps.put([SitemapFile(at(path), 1, self._count, **{"kind": "urlset", **values})])

    def listing(self, path, reason, **values):
        self.listings([path], reason, **values)

    def listings(self, paths, reason, **values):
        values = {"sitemap": SITEMAP, "reason": reason, **values}
        numbered = list(enumerate(paths, self._count))
        self._count += len(numbered)
        self.site.listings.put(
            [Listing(at(path), 0 if reason == "cap" else number + 1, **values) for number, path in numbered]
        )

    def link_check(self, path, reason, detail="", **values):
        self._count += 1
        values |= {"is_link_check": True, "link_reason": reason, "link_detail": detail}
        listing = self.site.listings.get(at(path)) or Listing(at(path), self._count, handling=Handling.NONE)
        self.site.listings.put([replace(listing, **values)])

    def page(self, path, reason="stored", listing=(), **values):
        """A listed page, which is live unless `values` say otherwise."""
        self.listing(path, reason, **dict(listing))
        defaults = {"answer": Answer.PAGE, "state": State.LIVE, "run": 1, "reason": reason}
        self.site.pages.put([Page(at(path), **defaults | values)])

    def report(self, ending=None, started_at=None, **options):
        options, started_at = Options(url=SITEMAP, **options), started_at or time.time()
        self.run.options = options.saved()
        self.plan.follows_links = options.follow_links is True
        self.run.plan = asdict(self.plan)
        report = build_report(self.site, self.run, self.plan, options, ending or Ending(), started_at)
        report["durationMs"] = 1000
        self.run.report = report
        self.site.runs.put([self.run])
        return report

    def findings(self, ending=None, **options):
        return {finding["code"]: finding for finding in self.report(ending, **options)["findings"]}

    def linked(self, path, reason="stored", **values):
        """A page that only a link leads to."""
        self.page(path, reason, {"sitemap": "", "linked_from": at("/")}, **values)

    def rows(self, code, **options):
        """Each stored row of a finding, as its path and detail."""
        self.report(**options)
        return [
            (row.url.removeprefix(HOME), row.detail.replace(HOME, "")) for row in rows_of(self.site, code)
        ]

    def found(self, ending=None, **options):
        """Each finding's code, with the paths of its examples."""
        return {
            code: [example["url"].removeprefix(HOME) for example in finding["examples"]]
            for code, finding in self.findings(ending, **options).items()
        }
