"""Times sitecrawl beside its peers, and prints the table of docs/benchmarks.md. Linux only.

Memory is the peak of the resident sizes of a command's processes, added up.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import sites

FULL_SPEED = ["--max-concurrency", "32", "--throttle-milliseconds", "0"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float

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
    peak, started = 0, time.perf_counter()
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
    return Cost(time.perf_counter() - started, peak / 1024)


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def row(work, ours, peer, result):
    print(f"| {work} | {ours} | {peer} | {result} |", flush=True)


class Bench:
    def __init__(self, args, folder, origin, log):
        self.args, self.folder, self.origin, self.log = args, folder, origin, log
        self.output = folder / "output"

    def sitecrawl(self, *arguments):
        return measure([sys.executable, "-m", "sitecrawl", *arguments], self.output)

    def crawl(self, index, out, *flags):
        url, out = f"{self.origin}/{index}.xml", self.folder / out
        cost = self.sitecrawl("crawl", url, "--site", "bench", "--out", out, *FULL_SPEED, *flags)
        self.report = json.loads((out / "bench" / "report.json").read_text())
        return cost

    def peer(self, name, index, at_least):
        command = [self.args.peers, Path(__file__).with_name("peers.py"), name, f"{self.origin}/{index}.xml"]
        cost = measure(command, self.output)
        assert int(self.output.read_text().split()[-1]) >= at_least, f"{name} missed pages"
        return cost

    def rerun(self, out, *flags):
        """Also counts the page requests, and those of them that got a body."""
        self.log.write_text("")
        cost = self.crawl("docs", out, *flags)
        statuses = [line.split()[0] for line in self.log.read_text().splitlines() if line.endswith(".html")]
        self.requests = f"{len(statuses):,} requests, {statuses.count('200')} bodies"
        return cost

    def docs(self):
        port, rounds = sites.free_port(), []
        (self.folder / "db").mkdir()
        with sites.server([sites.program("mongod"), "--dbpath", self.folder / "db", "--port", port], port):
            for n in range(self.args.rounds):  # in turns, so that all meet the same noise
                mongo = self.crawl("docs", f"mongo{n}", "--store", f"mongodb://127.0.0.1:{port}/bench{n}")
                first = self.crawl("docs", f"sqlite{n}")
                pages = self.report["totalDiscovered"]
                again, all_requests = self.rerun(f"sqlite{n}"), self.requests
                by_date = self.rerun(f"sqlite{n}", "--refresh", "lastmod")
                peers = [self.peer(name, "docs", pages) for name in ("scrapy_download", "crawlee_download")]
                rounds.append([first, mongo, again, by_date, *peers])
        sitemaps = [
            (self.folder / out / "bench/current/sitemap.xml").read_bytes() for out in ("sqlite0", "mongo0")
        ]
        assert sitemaps[0] == sitemaps[1], "the stores gave different sitemaps"
        first, mongo, again, by_date, scrapy, crawlee = map(median, zip(*rounds, strict=True))
        slow = self.peer("scrapy_trafilatura", "docs", pages)
        work = f"Docs site, {pages:,} pages: the whole job"
        row(
            work,
            first,
            f"SitemapSpider with trafilatura: {slow}",
            f"{slow.seconds / first.seconds:.1f}× as fast",
        )
        row(
            "",
            "",
            f"SitemapSpider, download only: {scrapy}",
            f"{first.seconds / scrapy.seconds:.2f}× its time",
        )
        row("", "", f"Crawlee, download only: {crawlee}", f"{first.seconds / crawlee.seconds:.2f}× its time")
        row("The same on MongoDB", mongo, "", f"{mongo.seconds / first.seconds:.2f}× SQLite's time")
        row(f"Rerun ({all_requests})", again, "", f"{again.seconds / first.seconds:.2f}× the first run")
        row(
            f"Rerun by lastmod ({self.requests})",
            by_date,
            "",
            f"{by_date.seconds / first.seconds:.2f}× the first run",
        )

    def million(self):
        size, rounds = 1_000_000, []
        for _ in range(self.args.rounds):
            listing = self.sitecrawl("urls", f"{self.origin}/{size}.xml", *FULL_SPEED)
            with self.output.open() as lines:
                assert sum(line.startswith("{") for line in lines) == size
            rounds.append([listing, self.peer("scrapy_parser", size, size)])
        listing, scrapy = map(median, zip(*rounds, strict=True))
        usp = self.peer("ultimate_sitemap_parser", size, size)
        capped = self.crawl(size, "capped", "--max-pages", "2000")
        assert (self.report["totalDiscovered"], self.report["totalIngested"]) == (size, 2000)
        row(
            "List 1,000,000 URLs",
            listing,
            f"Scrapy's parser alone: {scrapy}",
            f"{scrapy.seconds / listing.seconds:.1f}× as fast",
        )
        row("", "", f"ultimate-sitemap-parser: {usp}", f"{usp.seconds / listing.seconds:.1f}× as fast")
        row(
            "Crawl the best 2,000 of them",
            capped,
            "ultimate-sitemap-parser's listing",
            f"{capped.seconds / usp.seconds:.2f}× its time",
        )

    def growth(self):
        small, large = self.crawl(10_000, "small"), self.crawl(100_000, "large")
        assert self.report["totalIngested"] == 100_000
        time_ratio, memory_ratio = (more / less for more, less in zip(large, small, strict=True))
        result = f"{time_ratio:.1f}× the time, {memory_ratio:.2f}× the memory"
        row("Crawl 100,000 small pages", large, f"Our own 10,000: {small}", result)

    def start(self):
        row(
            "`sitecrawl --help`",
            f"{median([self.sitecrawl('--help') for _ in range(9)]).seconds:.2f} s",
            "",
            "",
        )


def main():
    parts = ["docs", "million", "growth", "start"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=sys.executable, help="a Python with benchmarks/requirements.txt")
    parser.add_argument("--rounds", type=int, default=3, help="short runs give the median of this many")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sites.serving() as (origin, log):
        row("Work", "sitecrawl", "Peer", "Result")
        print("|---|---|---|---|")
        for part in args.only:
            getattr(Bench(args, Path(folder), origin, log), part)()


if __name__ == "__main__":
    main()
