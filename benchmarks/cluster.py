"""Times a folder of slow loopback sites on one worker and on three. Linux only.

    python benchmarks/cluster.py [--sites 20] [--pages 24] [--delay 0.5]

Needs redis-server and mongod on PATH. Workers and crawls have their default settings, and each round gets
an empty store. The time is that of `sitecrawl submit`, exports included.
Exits 1 if three workers are less than 2.5 times as fast as one, or if a page is missing.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from sites import free_port, program, server

TARGET = 2.5
SITECRAWL = [sys.executable, "-m", "sitecrawl"]


class SlowSite(ThreadingHTTPServer):
    def __init__(self, pages, delay):
        super().__init__(("127.0.0.1", 0), SlowPages)
        self.pages, self.delay = pages, delay
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class SlowPages(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        kind, body = "text/plain", ""
        if self.path == "/sitemap.txt":
            body = "\n".join(f"{self.server.origin}/{number}" for number in range(self.server.pages))
        elif self.path != "/robots.txt":
            time.sleep(self.server.delay)
            text = f"<p>This is a paragraph of the page at {self.path}, which took its time.</p>" * 20
            kind, body = "text/html", f"<!doctype html><title>{self.path}</title><h1>{self.path}</h1>{text}"
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def worker(log, env):
    """A worker has no port to wait for, so its log says when it is ready."""
    with log.open("w") as output:
        process = subprocess.Popen([*SITECRAWL, "worker"], stdout=output, stderr=output, env=env)
    try:
        while "Ready" not in log.read_text():
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait()


def timed_round(workers, folder, env):
    """Return the seconds, and the number of pages that were ingested."""
    out = folder / f"out-{workers}"
    with ExitStack() as stack:
        for number in range(workers):
            stack.enter_context(worker(folder / f"{number}.log", env))
        began = time.monotonic()
        command = [*SITECRAWL, "submit", folder / "sites", "--out", out]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        seconds = time.monotonic() - began
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, sum(json.loads(path.read_text())["totalIngested"] for path in out.glob("*/report.json"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sites", type=int, default=20)
    parser.add_argument("--pages", type=int, default=24, help="on each site")
    parser.add_argument("--delay", type=float, default=0.5, help="seconds that each page takes")
    args = parser.parse_args()

    with TemporaryDirectory() as name, ExitStack() as stack:
        folder, redis, mongo = Path(name), free_port(), free_port()
        (folder / "sites").mkdir()
        for number in range(args.sites):
            url = f"{SlowSite(args.pages, args.delay).origin}/sitemap.txt"
            (folder / "sites" / f"{number}.json").write_text(json.dumps({"spec": {"url": url}}))
        (folder / "db").mkdir()
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", redis, "--dir", folder]
        stack.enter_context(server(command, redis))
        command = [program("mongod"), "--bind_ip", "127.0.0.1", "--port", mongo, "--dbpath", folder / "db"]
        stack.enter_context(server([*command, "--nounixsocket"], mongo))

        print("| Workers | Seconds | Pages |\n|---|---|---|")
        results = {}
        for workers in (1, 3):
            cluster = {
                "SITECRAWL_BROKER": f"redis://127.0.0.1:{redis}/{workers}",
                "SITECRAWL_STORE": f"mongodb://127.0.0.1:{mongo}/workers_{workers}",
            }
            results[workers], pages = timed_round(workers, folder, os.environ | cluster)
            print(f"| {workers} | {results[workers]:.1f} | {pages} |", flush=True)
            if pages != args.sites * args.pages:
                sys.exit(f"expected {args.sites * args.pages} pages")
    ratio = results[1] / results[3]
    print(f"\nThree workers are {ratio:.2f} times as fast as one. The target is {TARGET}.")
    sys.exit(ratio < TARGET)


if __name__ == "__main__":
    main()
