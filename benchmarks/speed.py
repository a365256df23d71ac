"""Times sitecrawl beside its peers, and prints the table of docs/benchmarks.md. Linux only.

Memory is the peak of the resident sizes of a command's processes, added up.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import listing
import sites

FULL_SPEED = ["--max-concurrency", "32", "--throttle-milliseconds", "0"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu: float  # seconds, over all of its processes

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def resident_kilobytes(pid):
    total = 0
    with suppress(OSError):
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4
        for task in Path(f"/proc/{pid}/task").iterdir():
            total += sum(map(resident_kilobytes, (task / "children").read_text().split()))
    return total


def measure(command, output):
    output.unlink(missing_ok=True)  # ext4 writes a file that was overwritten to disk when it is closed
    peak, started, before = 0, time.perf_counter(), os.times()
    with (
        output.open("wb") as file,
        subprocess.Popen(list(map(str, command)), stdout=file, stderr=file) as process,
    ):
        while process.returncode is None:
            peak = max(peak, resident_kilobytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}:\n{output.read_text()[-2000:]}")
    seconds, after = time.perf_counter() - started, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, peak / 1024, cpu)


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def row(work, ours, peer, result):
    print(f"| {work} | {ours} | {peer} | {result} |", flush=True)


def ratio(ours, theirs):
    return f"{ours.seconds / theirs.seconds:.2f}× its time"


class Bench:
    def __init__(self, args, folder, origin, log):
        self.args, self.folder, self.origin, self.log = args, folder, origin, log
        self.www = log.with_name("www")
        self.output = folder / "output"

    def crawl(self, start, out, *flags, pace=FULL_SPEED):
        out = self.folder / out
        command = ["crawl", f"{self.origin}/{start}", "--site", "bench", "--out", out, *pace, *flags]
        self.log.write_text("")
        cost = measure([sys.executable, "-m", "sitecrawl", *command], self.output)
        self.report = json.loads((out / "bench" / "report.json").read_text())
        return cost

    def peer(self, name, start, at_least):
        command = [self.args.peers, Path(__file__).with_name("peers.py"), name, f"{self.origin}/{start}"]
        cost = measure(command, self.output)
        assert int(self.output.read_text().split()[-1]) >= at_least, f"{name} missed pages"
        return cost

    def requests(self):
        """The last crawl's page requests, as (status, time, host)."""
        lines = (line.split() for line in self.log.read_text().splitlines())
        return [
            (status, float(at), host)
            for status, at, host, path in lines
            if not path.endswith((".xml", ".gz", ".txt"))
        ]

    def traffic(self):
        statuses = [status for status, *_ in self.requests()]
        return f"{len(statuses):,} requests, {statuses.count('200')} bodies"

    def folder_of_sites(self, count, *flags):
        """At the default pace, each site on an address of its own."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for host in sites.HOSTS[:count]:
            url = self.origin.replace("127.0.0.1", host)
            (folder / f"{host}.yaml").write_text(f"spec: {{url: '{url}/small.xml'}}")
        cost = measure(
            [sys.executable, "-m", "sitecrawl", "crawl", folder, "--out", folder / "out", *flags], self.output
        )
        assert self.output.read_text().count("Ingested 20 of 20") == count
        return cost

    def hundred(self):
        one, hundred = self.folder_of_sites(1), self.folder_of_sites(100)
        row("A folder of 100 sites of 20 pages", hundred, f"One: {one}", ratio(hundred, one))

    def thousand(self):
        with self.mongodb() as uri:
            for name, flags in (("SQLite", ()), ("MongoDB", ("--store", uri))):
                hundred = self.folder_of_sites(100, *(each.replace("bench", "few") for each in flags))
                thousand = self.folder_of_sites(1000, *flags)
                row(f"1,000 such sites on {name}", thousand, f"100: {hundred}", ratio(thousand, hundred))

    def apache(self):
        with sites.apache() as (origin, log):
            bench = Bench(self.args, self.folder, origin, self.folder / "unused")
            first, before = bench.crawl("docs.xml", "out"), len(log.read_text().splitlines())
            again = bench.crawl("docs.xml", "out")
            statuses = [line[:3] for line in log.read_text().splitlines()[before:]]
        traffic = f"{len(statuses):,} requests, {statuses.count('200')} bodies"
        row(
            f"Docs site behind Apache, a rerun ({traffic})",
            again,
            f"The first run: {first}",
            ratio(again, first),
        )

    def bare(self):
        for name in ("docs", *sites.DOCS):
            listed = (self.www / f"{name}.xml").read_text().replace(f"{self.origin}/", f"{self.origin}/bare/")
            (self.www / f"bare-{name}.xml").write_text(
                listed.replace("/bare/", "/bare/bare-") if name == "docs" else listed
            )
        first, again = (self.crawl("bare/bare-docs.xml", "out") for _ in range(2))
        work = f"Docs site with no validators, a rerun ({self.traffic()})"
        row(
            work,
            f"{again.cpu:.1f} CPU s",
            f"The first run: {first.cpu:.1f} CPU s",
            f"{again.cpu / first.cpu:.2f}× its CPU",
        )

    def canonical(self):
        sites.write_generated_site(self.www, self.origin, 200_000, "mirror")
        cost = self.crawl("200000.xml", "out", "--allow-mass-removal")  # as the release lists none of them
        assert self.report["totalIngested"] == 200_000
        row("200,000 pages that name another host as canonical", cost, "", "")

    @contextmanager
    def mongodb(self):
        port = sites.free_port()
        (self.folder / "db").mkdir()
        with sites.server([sites.program("mongod"), "--dbpath", self.folder / "db", "--port", port], port):
            yield f"mongodb://127.0.0.1:{port}/bench"

    def docs(self):
        rounds, peers = [], ("scrapy_download", "crawlee_download", "crawlberg_markdown")
        with self.mongodb() as uri:
            for n in range(self.args.rounds):  # in turns, so that all meet the same noise
                first = self.crawl("docs.xml", f"sqlite{n}")
                pages = self.report["totalDiscovered"]
                theirs = [self.peer(name, "docs.xml", pages * 0.99) for name in peers]
                again, all_requests = self.crawl("docs.xml", f"sqlite{n}"), self.traffic()
                by_date = self.crawl("docs.xml", f"sqlite{n}", "--refresh", "lastmod")
                few_requests = self.traffic()
                mongo = self.crawl("docs.xml", f"mongo{n}", "--store", f"{uri}{n}")
                rounds.append([first, mongo, again, by_date, *theirs])
        released = {
            (self.folder / out / "bench/current/sitemap.xml").read_bytes() for out in ("sqlite0", "mongo0")
        }
        assert len(released) == 1, "sitemaps differ"
        first, mongo, again, by_date, scrapy, crawlee, crawlberg = map(median, zip(*rounds, strict=True))
        work = f"Docs site, {pages:,} pages: the whole job"
        row(work, first, f"SitemapSpider, download only: {scrapy}", ratio(first, scrapy))
        row("", "", f"Crawlee, download only: {crawlee}", ratio(first, crawlee))
        row("", "", f"crawlberg, to Markdown: {crawlberg}", ratio(first, crawlberg))
        row("The same on MongoDB", mongo, "SQLite", ratio(mongo, first))
        row(f"Rerun ({all_requests})", again, "The first run", ratio(again, first))
        row(f"Rerun by lastmod ({few_requests})", by_date, "The first run", ratio(by_date, first))

    def trafilatura(self):
        ours = self.crawl("docs.xml", "out")
        slow = self.peer("scrapy_trafilatura", "docs.xml", self.report["totalDiscovered"])
        row(
            "Docs site: the whole job",
            ours,
            f"SitemapSpider with trafilatura: {slow}",
            f"{slow.seconds / ours.seconds:.1f}× as fast",
        )

    def links(self):
        """Each manual from its home page, one after another. The times are added up."""
        totals = {"links": [], "sitemap": [], "scrapy_links": [], "crawlee_links": []}
        for name in sites.DOCS:
            pairs = []
            for n in range(min(self.args.rounds, 3)):
                by_sitemap = self.crawl(f"{name}.xml", f"listed-{name}{n}")
                pairs.append(
                    [by_sitemap, self.crawl(f"{name}/index.html", f"linked-{name}{n}", "--follow-links")]
                )
            pages = self.report["totalIngested"]
            costs = [*map(median, zip(*pairs, strict=True))][::-1]
            costs += [self.peer(peer, f"{name}/", pages * 0.99) for peer in ("scrapy_links", "crawlee_links")]
            for total, cost in zip(totals.values(), costs, strict=True):
                total.append(cost)
        links, sitemap, scrapy, crawlee = (
            Cost(sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs), 0)
            for costs in totals.values()
        )
        row(
            "The three manuals by links: the whole job",
            links,
            f"By their sitemaps: {sitemap}",
            ratio(links, sitemap),
        )
        row("", "", f"CrawlSpider, download only: {scrapy}", ratio(links, scrapy))
        row("", "", f"Crawlee, download only: {crawlee}", ratio(links, crawlee))

    def listing(self):
        for shape, ours, scrapy in listing.compare(measure, median, rounds=min(self.args.rounds, 3)):
            row(
                f"List 500,000 entries, {shape}",
                ours,
                f"Scrapy's parser alone: {scrapy}",
                f"{scrapy.seconds / ours.seconds:.2f}× as fast",
            )

    def capped(self, size=1_000_000):
        sites.write_generated_site(self.www, self.origin, size)
        cost = self.crawl(f"{size}.xml", "out", "--max-pages", "2000")
        assert (self.report["totalDiscovered"], self.report["totalIngested"]) == (size, 2000)
        row(f"Crawl the best 2,000 of {size:,} URLs", cost, "", "")

    def ten_million(self):
        self.capped(10_000_000)

    def small(self):
        sites.write_generated_site(self.www, self.origin, 100_000)
        first = self.crawl("100000.xml", "out")
        assert self.report["totalIngested"] == 100_000
        again = self.crawl("100000.xml", "out", "--refresh", "lastmod")
        assert self.report["changes"]["unchanged"] == 100_000
        row("Crawl 100,000 small pages", first, "", "")
        row(
            "Rerun them by lastmod",
            again,
            "The first run",
            f"1/{first.seconds / again.seconds:.0f} of its time",
        )

    def linked(self):
        small, large = (
            self.crawl(f"linked-{digits}/page-{'0' * digits}", f"out{digits}", "--follow-links")
            for digits in (4, 5)
        )
        pages = self.report["totalIngested"]
        row(f"Follow {pages:,} pages of 200 links each", large, f"10,000: {small}", ratio(large, small))
        assert (pages, self.report["complete"]) == (100_000, True)

    def hosts(self):
        """At the default pace: four requests a second to each host."""
        port, costs = self.origin.rpartition(":")[2], {}
        for name, hosts in {
            "one": sites.HOSTS[:1],
            "four": sites.HOSTS[:4],
            "many": sites.HOSTS[:199],
            "slow": sites.HOSTS[:-5:-1],
        }.items():
            sites.write_hosts_site(self.www, port, name, hosts, 20 if name == "slow" else 60)
            costs[name] = self.crawl(
                f"{name}.xml", name, "--allowed-hosts", ",".join(["127.0.0.1", *hosts]), pace=[]
            )
            assert self.report["totalIngested"] == self.report["totalDiscovered"]
        others = [at for _, at, host in self.requests() if host != sites.HOSTS[-1]]
        row(
            "Four throttled hosts of 60 pages, listed one after another",
            costs["four"],
            f"One: {costs['one']}",
            ratio(costs["four"], costs["one"]),
        )
        row("199 such hosts", costs["many"], "One", ratio(costs["many"], costs["one"]))
        span = max(others) - min(others)
        row(
            "Three hosts of 20 pages, listed after one with a Crawl-delay",
            f"{span:.1f} s",
            "Their throttle alone: 4.8 s",
            f"{span / 4.75:.2f}× its time",
        )

    def large(self):
        sites.write_large_pages(self.www, self.origin, "first")
        first = self.crawl("large.xml", "out")
        sites.write_large_pages(self.www, self.origin, "second")
        changed = self.crawl("large.xml", "out")
        assert self.report["changes"]["changed"] == 100
        shutil.rmtree(self.www / "large")
        row("100 pages of 9.5 MB, all changed", changed, f"Their first crawl: {first}", "")

    def start(self):
        costs = [measure([sys.executable, "-m", "sitecrawl", "--help"], self.output) for _ in range(9)]
        row("`sitecrawl --help`", f"{median(costs).seconds:.2f} s", "", "")


PARTS = ["hundred", "thousand", "apache", "bare", "docs", "listing", "canonical"]
MORE_PARTS = ["trafilatura", "links", "capped", "ten_million", "small", "linked", "hosts", "large", "start"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=sys.executable, help="a Python with benchmarks/requirements.txt")
    parser.add_argument("--rounds", type=int, default=3, help="short runs give the median of this many")
    parser.add_argument("--only", nargs="+", choices=PARTS + MORE_PARTS, default=PARTS)
    args = parser.parse_args()
    with sites.serving() as (origin, log):
        row("Work", "sitecrawl", "Peer", "Result")
        print("|---|---|---|---|")
        for part in args.only:
            with tempfile.TemporaryDirectory() as folder:
                getattr(Bench(args, Path(folder), origin, log), part)()


if __name__ == "__main__":
    main()
