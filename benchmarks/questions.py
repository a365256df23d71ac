"""Measure search on three real manuals: how often it finds a right page, and how long a server takes.

    python benchmarks/questions.py accuracy [MANUAL=FILE ...] [--model NAME] [--only MANUAL] [--misses]
    python benchmarks/questions.py latency [--model NAME]

sites.py names the manuals. Give --out to keep the crawls and their vectors for the next time.

A file has JSON lines with a `question` and the `pages` that answer it, relative to the manual's root.
Those in manual_questions/ are always asked. They are model-written and model-labelled, and the ranking was
tuned on them. docs/search.md also has figures for Stack Overflow questions from ODEX, by Zhiruo Wang, Shuyan
Zhou, Daniel Fried and Graham Neubig (https://github.com/zorazrw/odex, CC BY-SA 4.0): those of its English
set whose solution uses the standard library alone, with the pages of the solution's modules as the answer.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from sites import DOCS, free_port, server, serving

from sitecrawl import Site
from sitecrawl.errors import UsageError

OWN_SETS = [(manual, Path(__file__).parent / "manual_questions" / f"{manual}.jsonl") for manual in DOCS]
HITS = 30


def questions_in(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def crawled(name, out, model):
    """The manual as a site of its own, or all three for the name "docs"."""
    site = Site(name, out=out, **({"embeddings_model": model} if model else {}))
    try:
        next(site.pages())
    except UsageError:
        with serving() as (origin, _):
            report = site.crawl(f"{origin}/{name}.xml", throttle_milliseconds=0, max_concurrency=16)
        if not report.success:
            sys.exit(f"the crawl of {name} failed: {report.errors}")
    return site


def rank_of_answer(site, question):
    """Among the distinct pages of the hits, counted from 1."""
    hits = site.search(question["question"], limit=HITS)
    pages = dict.fromkeys(urlsplit(hit.url).path.removeprefix(f"/{site.name}/") for hit in hits)
    return next((rank for rank, page in enumerate(pages, start=1) if page in question["pages"]), HITS + 1)


def accuracy(args):
    print("| Manual | File | Questions | First | In five |\n|---|---|--:|--:|--:|")
    for manual, path in [*OWN_SETS, *args.sets]:
        if args.only in (None, manual):
            site, questions = crawled(manual, args.out, args.model), questions_in(path)
            ranks = [rank_of_answer(site, question) for question in questions]
            first, in_five = (statistics.fmean(rank <= most for rank in ranks) for most in (1, 5))
            name = f"{path.parent.name}/{path.name}"
            print(f"| {manual} | {name} | {len(ranks)} | {first:.2f} | {in_five:.2f} |", flush=True)
            for question, rank in zip(questions, ranks, strict=True):
                if args.misses and rank > 5:
                    print(f"  {rank:2} {question['question']}", file=sys.stderr)


def latency(args):
    site, port = crawled(args.only or "docs", args.out, args.model), free_port()
    site.search("warm up")  # builds the index
    model = ["--embeddings-model", args.model] if args.model else []
    questions = [each["question"] for _, path in [*OWN_SETS, *args.sets] for each in questions_in(path)]
    with server(
        [sys.executable, "-m", "sitecrawl", "serve", "--out", args.out, "--port", port, *model], port
    ):
        connection = HTTPConnection("127.0.0.1", port)

        def milliseconds(question):
            start = time.perf_counter()
            connection.request("GET", f"/sites/{site.name}/search?{urlencode({'q': question})}")
            if not isinstance(answer := json.load(connection.getresponse()), list):
                sys.exit(f"the server answered {answer}")
            return 1000 * (time.perf_counter() - start)

        milliseconds("warm up")
        times = sorted(map(milliseconds, questions))
    print(
        f"{len(times)} {'hybrid' if model else 'keyword'} searches of {site.name}: "
        f"median {statistics.median(times):.0f} ms, 95% within {times[len(times) * 95 // 100]:.0f} ms, "
        f"slowest {times[-1]:.0f} ms"
    )


def question_set(text):
    manual, _, path = text.partition("=")
    if manual not in DOCS or not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"must be MANUAL=FILE, where the manual is one of {', '.join(DOCS)}")
    return manual, Path(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["accuracy", "latency"])
    parser.add_argument("sets", nargs="*", type=question_set, metavar="MANUAL=FILE")
    parser.add_argument("--model", help="an embeddings_model, such as Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--only", choices=DOCS)
    parser.add_argument("--misses", action="store_true", help="print the questions that are not in five")
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments.out = arguments.out or Path(folder)
        {"accuracy": accuracy, "latency": latency}[arguments.measure](arguments)
