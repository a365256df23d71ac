"""Crawls chains of 1,000 and 10,000 pages, in which each page links only to the next, on both stores.

    python benchmarks/chain.py

Needs nginx and mongod. Exits 1 if the long chain takes more than 12 times as long as the short one.
"""

import json
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sites import free_port, program, server, serving

LENGTHS = (1000, 10_000)
MOST_TIMES = 12


def write_chain(folder, length):
    folder.mkdir()
    chance = random.Random(length)
    for number in range(length):
        words = ("".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(50))
        link = f'<nav><a href="{number + 1}.html">Next</a></nav>' * (number + 1 < length)
        page = f"<!doctype html><title>Part {number}</title><h1>Part {number}</h1><p>{' '.join(words)}</p>"
        (folder / f"{number}.html").write_text(page + link)


def seconds_for(url, length, out, store):
    flags = ["--out", out, "--store", store, "--site", f"chain-{length}", "--throttle-milliseconds=0"]
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "sitecrawl", "crawl", url, *flags], check=True, capture_output=True)
    seconds = time.monotonic() - began
    assert json.loads((out / f"chain-{length}" / "report.json").read_text())["totalIngested"] == length
    return seconds


def main():
    port, ratios = free_port(), []
    with serving() as (origin, log), tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for length in LENGTHS:
            write_chain(log.parent / "www" / f"chain-{length}", length)
        stores = {"SQLite": str(folder / "store.db"), "MongoDB": f"mongodb://127.0.0.1:{port}/chains"}
        with server([program("mongod"), "--bind_ip", "127.0.0.1", "--port", port, "--dbpath", folder], port):
            for kind, store in stores.items():
                short, long = (
                    seconds_for(f"{origin}/chain-{n}/0.html", n, folder / kind, store) for n in LENGTHS
                )
                ratios.append(long / short)
                print(f"| {kind} | {short:.1f} s | {long:.1f} s | {long / short:.1f} |", flush=True)
    return max(ratios) > MOST_TIMES


if __name__ == "__main__":
    sys.exit(main())
