"""A real HTTP server on loopback whose content a test can edit, and a way to run the real commands."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.sax.saxutils import escape, unescape

from sitecrawl.store import SiteStore, open_store
from sitecrawl.values import Page
from tests import forking

ROOT = Path(__file__).parents[1]
NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"


def html(title, text=None, head=""):
    text = f"All that there is to say about {title}." if text is None else text
    return f"<!doctype html><html lang=en><title>{title}</title>{head}<body><h1>{title}</h1><p>{text}</p>"


def canonical(href):
    return f'<link rel="canonical" href="{href}">'


@dataclass
class Reply:
    body: str | bytes = b""
    status: int = 200
    content_type: str = "text/html; charset=utf-8"
    headers: dict = field(default_factory=dict)
    delay: float = 0
    etag: bool = True


def redirect(location, status=301, **headers):
    return Reply(status=status, headers={"Location": location, **headers})


def hang(request):
    """Answers nothing for as long as the client waits."""
    request.rfile.read()


@dataclass
class Hit:
    method: str
    path: str
    headers: dict
    at: float
    status: int = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        hit = Hit(self.command, self.path, dict(self.headers), time.monotonic())
        self.server.hits.append(hit)
        reply = self.server.routes.get(self.path, Reply("not found", 404))
        if isinstance(reply, list):  # answers in turn; the last one stays
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if callable(reply) and (reply := reply(self)) is None:  # it has answered, or not, by itself
            self.close_connection = True
            return
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        time.sleep(reply.delay)
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Type": reply.content_type, **reply.headers}
        hit.status = reply.status
        if reply.etag and reply.status == 200:
            headers["ETag"] = f'"{hashlib.sha1(body + repr(headers).encode()).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                hit.status, body = 304, b""
        self.send_response(hit.status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if value != "":
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


class Website(ThreadingHTTPServer):
    """Maps a path to HTML, a Reply, a list of those, or a function of the request handler."""

    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.routes, self.hits = {}, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.origin = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def __setitem__(self, path, reply):
        self.routes[path] = reply

    def handle_error(self, *_):
        pass  # crawlers hang up

    def url(self, path):
        return self.origin + path if path.startswith("/") else path

    def path(self, url):
        return url.removeprefix(self.origin)

    def sitemap(self, entries, at="/sitemap.xml", root="urlset", tag="url"):
        """List paths, or a mapping from each path to its lastmod, changefreq and priority."""
        rows = []
        for path in entries:
            facts = entries[path] if isinstance(entries, dict) else {}
            rows.append(f"<{tag}><loc>{escape(self.url(path))}</loc>")
            rows += [*(f"<{name}>{value}</{name}>" for name, value in facts.items()), f"</{tag}>"]
        xml = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root} xmlns="{NAMESPACE}">{"".join(rows)}</{root}>'
        self[at] = Reply(xml, content_type="application/xml")

    def index(self, children, at="/sitemap.xml"):
        self.sitemap(children, at, "sitemapindex", "sitemap")

    def robots(self, text):
        self["/robots.txt"] = Reply(text, content_type="text/plain")

    def publish(self, paths, at="/sitemap.xml"):
        """Serve a page of its own at each path, and list them."""
        self.routes |= {path: html(f"Page {path}") for path in paths}
        self.sitemap(paths, at)
        return list(paths)

    def fetched(self, status=None):
        """The paths of the pages that were requested, in order."""
        hits = [hit for hit in self.hits if hit.method == "GET" and status in (None, hit.status)]
        return [hit.path for hit in hits if not re.search(r"sitemap|robots\.txt|\.xml", hit.path)]


class Crawler:
    """Runs `sitecrawl` in a process of its own, on one site, output folder and store."""

    def __init__(self, website, out, store=None):
        self.website, self.out, self.name = website, out, website.host
        self.store = store or str(out / "sitecrawl.db")

    def __call__(self, start="/sitemap.xml", *, expect=0, env=None, cold=False, **options):
        """Crawl, check the exit code, and return the report."""
        self.website.hits.clear()
        self.last = run(self.command(start, **options), expect=expect, env=env, cold=cold)
        return self.report()

    def command(self, start="/sitemap.xml", **options):
        options = {"out": self.out, "store": self.store, "throttle_milliseconds": 0, **options}
        flags = [
            f"--{name.replace('_', '-')}={value}" for name, value in options.items() if name != "settings"
        ]
        settings = [f"-s{setting}" for setting in options.get("settings", ["RETRY_TIMES=0"])]
        start = start if isinstance(start, Path) else self.website.url(start)
        return sitecrawl("crawl", start, *flags, *settings)

    def cli(self, command, *arguments, expect=0):
        return run(
            sitecrawl(command, self.name, *arguments, "--out", self.out, "--store", self.store), expect=expect
        )

    def report(self):
        with suppress(FileNotFoundError):
            return json.loads((self.out / self.name / "report.json").read_text())

    def pages(self):
        """The live pages, by path."""
        with open_store(self.store) as store:
            return {
                self.website.path(page.url): Page.from_record(page).as_dict()
                for page in SiteStore(store, self.name).live_pages()
            }

    def reasons(self):
        with open_store(self.store) as store:
            listings = SiteStore(store, self.name).listings.scan()
            return {self.website.path(each.url): each.reason or "cap" for each in listings if each.found_in}

    def sitemap(self):
        return (self.out / self.name / "current" / "sitemap.xml").read_text()

    def listed(self):
        return [self.website.path(unescape(url)) for url in re.findall("<loc>(.*)</loc>", self.sitemap())]


def sitecrawl(*arguments):
    return [sys.executable, "-m", "sitecrawl", *map(str, arguments)]


def run(command, *, expect=0, env=None, cwd=ROOT, cold=False):
    """A Python program is forked from a warm process, unless it is to start `cold`."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with forking.Popen(command, cwd=cwd, env=os.environ | (env or {}), cold=cold, **streams) as process:
        try:
            output = process.communicate(timeout=240)
        finally:
            process.kill()
    done = subprocess.CompletedProcess(command, process.returncode, *output)
    assert done.returncode in (expect if isinstance(expect, tuple) else [expect]), done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
