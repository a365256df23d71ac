"""Measure search on real manuals: how often it finds a right page, and how long a server takes.

    python benchmarks/questions.py accuracy [MANUAL=FILE ...] [--folder MANUAL=PATH] [--model NAME] [--misses]
    python benchmarks/questions.py latency [--model NAME]

sites.py names three manuals, and --folder adds one of Markdown files. Give --out to keep the crawls and their
vectors for the next time, and --only MANUAL to leave the others out.

A file has JSON lines with a `question` and the `pages` that answer it, relative to the manual's root.
Those in manual_questions/ are always asked. They are model-written and model-labelled. docs/search.md also
has figures for two public sets:

- Stack Overflow questions from ODEX, by Zhiruo Wang, Shuyan Zhou, Daniel Fried and Graham Neubig
  (https://github.com/zorazrw/odex, CC BY-SA 4.0): those of its English set whose solution uses the standard
  library alone, with the pages of the solution's modules as the answer.
- Half of the questions of https://github.com/siagholami/aws-documentation (CC BY 4.0), written and labelled
  by its authors, on the 14 guides that hold their answers.
"""

import argparse
import json
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

from sites import DOCS, free_port, server, serving, xml

from sitecrawl import Site, Sites
from sitecrawl.errors import UsageError
from sitecrawl.search.query import Term

OWN_SETS = [(manual, Path(__file__).parent / "manual_questions" / f"{manual}.jsonl") for manual in DOCS]
HITS = 30
SMALL_SITES = 200
QUICKLY = {"throttle_milliseconds": 0, "max_concurrency": 16}


def questions_in(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def write_sitemap(path, urls):
    path.write_text(xml("urlset", (f"<url><loc>{url}</loc></url>\n" for url in urls)))


def crawled(name, args):
    """The manual as a site of its own, or all three for the name "docs"."""
    site = Site(name, out=args.out, **args.search)
    try:
        next(site.pages())
    except UsageError:
        with serving() as (origin, log):
            if folder := dict(args.folder).get(name):
                (root := log.with_name("www") / name).symlink_to(folder.resolve())
                pages = (quote(str(page.relative_to(folder))) for page in sorted(folder.rglob("*.md")))
                write_sitemap(root.with_suffix(".xml"), (f"{origin}/{name}/{page}" for page in pages))
            report = site.crawl(f"{origin}/{name}.xml", **QUICKLY)
        if not report.success:
            sys.exit(f"the crawl of {name} failed: {report.errors}")
    return site


def crawl_small_sites(out):
    """The three manuals' pages, dealt out in runs of neighbours."""
    with serving() as (origin, log), tempfile.TemporaryDirectory() as files:
        root = log.with_name("www")
        urls = re.findall("<loc>(.*?)</loc>", "".join((root / f"{name}.xml").read_text() for name in DOCS))
        for n in range(SMALL_SITES):
            own = urls[len(urls) * n // SMALL_SITES : len(urls) * (n + 1) // SMALL_SITES]
            write_sitemap(root / f"small-{n}.xml", own)
            site_file = {"metadata": {"name": f"small-{n}"}, "spec": {"url": f"{origin}/small-{n}.xml"}}
            Path(files, f"small-{n}.yaml").write_text(json.dumps(site_file))
        command = [
            sys.executable,
            "-m",
            "sitecrawl",
            "crawl",
            files,
            "--out",
            out,
            "--throttle-milliseconds=0",
        ]
        subprocess.run(command, capture_output=True, check=True)


def baseline(site):
    """FTS5's BM25 over whole pages: Porter stems, no stop words, the rest joined by OR, the title times 3."""
    db = sqlite3.connect("")
    db.execute("CREATE VIRTUAL TABLE pages USING fts5(url UNINDEXED, title, text, tokenize=porter)")
    db.executemany("INSERT INTO pages VALUES (?, ?, ?)", ((p.url, p.title, p.markdown) for p in site.pages()))
    select = f"SELECT url FROM pages(?) ORDER BY bm25(pages, 0, 3, 1) LIMIT {HITS}"

    def find(query):
        words = (word for word in re.findall(r"\w+", query) if not Term(word).is_stop_word)
        return [url for (url,) in db.execute(select, [" OR ".join(f'"{word}"' for word in words)])]

    return find


def ours(searched):
    return lambda query: [hit.url for hit in searched.search(query, limit=HITS)]


def rank_of_answer(find, manual, question):
    """Among the distinct pages found, counted from 1."""
    paths = dict.fromkeys(urlsplit(url).path for url in find(question["question"]))
    right = {f"/{manual}/{page}" for page in question["pages"]}
    return next((rank for rank, path in enumerate(paths, start=1) if path in right), HITS + 1)


def accuracy(args):
    sets = [(manual, path) for manual, path in [*OWN_SETS, *args.sets] if args.only in (None, manual)]
    sites = {manual: crawled(manual, args) for manual, _ in sets}
    print("Each cell has the share of questions with a right page first, and then among the first five.\n")
    print("| Manual | File | Questions | Baseline | Site named | None named |\n|---|---|--:|--:|--:|--:|")
    for manual, path in sets:
        site, questions = sites[manual], questions_in(path)
        ways = (baseline(site), ours(site), ours(Sites(*sites, out=args.out, **args.search)))
        ranks = [[rank_of_answer(find, manual, question) for question in questions] for find in ways]
        cells = [
            ", ".join(f"{statistics.fmean(rank <= most for rank in each):.2f}" for most in (1, 5))
            for each in ranks
        ]
        print(
            f"| {manual} | {path.parent.name}/{path.name} | {len(questions)} | {' | '.join(cells)} |",
            flush=True,
        )
        for question, rank in zip(questions, ranks[1], strict=True):
            if args.misses and rank > 5:
                print(f"  {rank:2} {question['question']}", file=sys.stderr)


def latency(args):
    site = crawled(args.only or "docs", args)
    time_searches(args, args.out, site.name, site=site.name)
    if not (args.only or args.search):
        if not (out := args.out / ".small-sites").exists():
            crawl_small_sites(out)
        time_searches(args, out, f"{SMALL_SITES} small sites")


def time_searches(args, out, what, **arguments):
    """Through the MCP tool, over HTTP."""
    port, flags = free_port(), [f"--{name.replace('_', '-')}={value}" for name, value in args.search.items()]
    questions = [each["question"] for _, path in [*OWN_SETS, *args.sets] for each in questions_in(path)]
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with server([sys.executable, "-m", "sitecrawl", "serve", "--out", out, "--port", port, *flags], port):
        connection = HTTPConnection("127.0.0.1", port)

        def milliseconds(question):
            call = {"name": "search", "arguments": {"query": question, **arguments}}
            body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
            start = time.perf_counter()
            connection.request("POST", "/mcp", body.encode(), headers)
            answer = json.load(connection.getresponse())
            if answer.get("result", {}).get("structuredContent", {}).get("errors") != []:
                sys.exit(f"the server answered {answer}")
            return 1000 * (time.perf_counter() - start)

        milliseconds("warm up")  # builds the indexes
        times = sorted(map(milliseconds, questions))
    print(
        f"{len(times)} {'hybrid' if args.model else 'keyword'} searches of {what}: "
        f"median {statistics.median(times):.0f} ms, 95% within {times[len(times) * 95 // 100]:.0f} ms, "
        f"slowest {times[-1]:.0f} ms"
    )


def named_path(text):
    manual, _, path = text.partition("=")
    if not (path and Path(path).exists()):
        raise argparse.ArgumentTypeError("must be MANUAL=PATH, with a path that exists")
    return manual, Path(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["accuracy", "latency"])
    parser.add_argument("sets", nargs="*", type=named_path, metavar="MANUAL=FILE")
    parser.add_argument("--folder", action="append", default=[], type=named_path, metavar="MANUAL=PATH")
    parser.add_argument("--model", help="an embeddings_model, such as Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--only", metavar="MANUAL")
    parser.add_argument("--misses", action="store_true", help="print the questions that are not in five")
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_intermixed_args()
    arguments.search = {"embeddings_model": arguments.model} if arguments.model else {}
    with tempfile.TemporaryDirectory() as folder:
        arguments.out = arguments.out or Path(folder)
        {"accuracy": accuracy, "latency": latency}[arguments.measure](arguments)
