"""A built site on disk, and the real commands for it."""

import json
import random
import shutil
import string
from xml.sax.saxutils import escape

from tests.website import NAMESPACE, json_lines, run, sitecrawl


def prose(seed, words=120):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(words))


def links(*targets):
    return " ".join(f'<a href="{target}">More</a>' for target in targets)


def findings(crawler, code):
    """Each row as (page, target), without the site's origin."""
    rows = json_lines(crawler.cli("findings", "--code", code).stdout)
    return sorted(
        (crawler.website.path(row["url"]), crawler.website.path(row.get("target", ""))) for row in rows
    )


class Folder:
    """It is to be published at `website`, which must never be asked."""

    def __init__(self, crawler, path):
        self.crawler, self.path, self.base = crawler, path, crawler.website.origin

    def write(self, files):
        shutil.rmtree(self.path, ignore_errors=True)
        for name, content in files.items():
            (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def sitemap(self, *paths):
        entries = "".join(f"<url><loc>{escape(self.base + path)}</loc></url>" for path in paths)
        return f'<urlset xmlns="{NAMESPACE}">{entries}</urlset>'

    def crawl(self, *flags, expect=0):
        crawler = self.crawler
        crawler.website.hits.clear()
        places = ["--public-base-url", self.base, "--out", crawler.out, "--store", crawler.store]
        crawler.last = run(sitecrawl("crawl", self.path, *places, *flags), expect=expect)
        assert crawler.website.hits == []
        return json.loads((crawler.out / crawler.name / "report.json").read_text())
