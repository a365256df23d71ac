"""A real `sitecrawl serve` process, and a client for it."""

import os
import re
from pathlib import Path

import httpx

from tests.services import Service, free_port, wait_until
from tests.website import html, sitecrawl

FULL_BODY = {
    "sitemapUrl": "https://contoso.com/sitemap.xml",
    "documentIdPrefix": "contoso",
    "tags": ["docs", "public"],
    "metadata": {"source": "marketing"},
    "allowedHosts": ["contoso.com"],
    "maxPages": 250,
    "maxDepth": 2,
    "throttleMilliseconds": 200,
    "respectRobotsTxt": True,
    "followLinks": False,
    "maxLinkDepth": 3,
    "documents": False,
    "checkLinks": False,
}


class Api(Service):
    def __init__(self, folder, *flags, env=None, private=True, cold=False, prelude=""):
        """Only if it starts `cold` are its crawls its own descendants. It runs `prelude` first."""
        port = free_port()
        self.out, self.log = folder / "out", folder / f"server-{port}.log"
        self.flags = [*flags, "--allow-private-hosts"] if private else flags
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SITECRAWL_", "OTEL_"))}
        command = sitecrawl("serve", "--port", port, "--out", self.out, *self.flags)
        if prelude:
            command[1:3] = "-c", f"{prelude}\nfrom sitecrawl import cli\nraise SystemExit(cli.main())"
        super().__init__(command, port, cold, env=inherited | (env or {}))

    def __enter__(self):
        with self.log.open("a") as self.popen["stderr"]:
            self.start()
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=120, trust_env=False)
        self.get = self.http.get
        self.get("/healthz").raise_for_status()
        return self

    def __exit__(self, *_):
        self.http.close()
        self.stop()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def ingest(self, website, headers=None, **body):
        body = {"sitemapUrl": website.url("/sitemap.xml"), "throttleMilliseconds": 0, **body}
        return self.http.post("/ingestion/sitemap", json=body, headers=headers)

    def begin(self, website, **body):
        """Start a job and return its URL."""
        answer = self.ingest(website, {"Prefer": "wait=5, respond-async"}, **body)
        assert answer.status_code == 202, answer.text
        return answer.headers["Location"]

    def job_when(self, url, condition):
        return wait_until(lambda: condition(job := self.get(url).json()) and job, f"the job {url}")

    def metrics(self):
        return {
            name: float(value)
            for name, value in re.findall(r"(?m)^([^#\s]+) (\S+)$", self.get("/metrics").text)
        }

    def descendants(self):
        found = [self.process.pid]
        for pid in found:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                found += map(int, children.read_text().split())
        return found[1:]


def hold_back(website, path, gate):
    """Make a page answer only once an event is set."""
    website[path] = lambda _: gate.wait(600) and html(f"Page {path}")
