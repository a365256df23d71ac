"""Writes the files beside it with the release that had format 2, which is commit f3b528b.

    git worktree add /tmp/released f3b528b && /tmp/released/run true
    python -m tests.store.format_2.make /tmp/released

The site "docs" gets two runs with a remote index and vectors, a promoted release, a forgotten page, and a run
that is killed with a draft, a new page and a page to go. The last run of "dated" skipped pages by their
dates, checked links and met a soft 404. That of "capped" checked links, some of which were beyond its cap.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.search.fake_azure import FakeAzure
from tests.store.format_1 import SITE, contents, dump_name
from tests.store.format_1.make import (
    SITE_FILE,
    dump,
    empty_stores,
    kill_at_the_last_page,
    output_of,
    sitecrawl,
)
from tests.store.format_2 import HERE, serve
from tests.website import Website, hang

READING = [
    *([command, SITE] for command in ("pages", "releases")),
    ["changes", SITE, "--since", "1", "--diff"],
    ["runs", SITE, "--json"],
    ["search", SITE, "second edition", "--json"],
    *(["explain", SITE, path] for path in ("/print", "/secret", "/late")),
    *(["explain", "dated", path] for path in ("/guide", "/flaky", "/broken", "/moved", "/hidden")),
    ["explain", "capped", "/print"],
    *(["findings", site] for site in (SITE, "dated", "capped")),
    *(["report", site, "--csv"] for site in (SITE, "dated", "capped")),
]


def fill(location, released, website, azure):
    with tempfile.TemporaryDirectory() as folder:
        local = os.environ | {"SITECRAWL_STORE": location}
        remote = local | azure.environ(vectors=True)

        def run(*arguments, environ=local):
            subprocess.check_output(sitecrawl(released, *arguments), cwd=folder, env=environ)

        def crawl(site):
            return ["crawl", website.url("/sitemap.xml"), "--site", site, "--throttle-milliseconds=0"]

        Path(folder, "site.yaml").write_text(SITE_FILE)
        serve(website, edition=1)
        run(*crawl(SITE), "--config", "site.yaml", environ=remote)
        run("promote", SITE, "--from", "current", "--to", "production", "--force")
        run(*crawl("dated"))
        run(*crawl("capped"), "--max-pages=6", "--check-links=true")
        serve(website, edition=2)
        run(*crawl("dated"), "--refresh=lastmod", "--check-links=true")
        run(*crawl(SITE), environ=remote)
        run("forget", SITE, "--matching", "/secret", "--yes", environ=remote)

        run("sync", SITE, environ={name: value for name, value in remote.items() if "AZURE" not in name})
        index = Path(folder, "out", SITE, "search.db").read_bytes()
        (HERE / "search.db.gz").write_bytes(gzip.compress(index, mtime=0))

        serve(website, edition=3)
        website["/late"] = hang
        kill_at_the_last_page(sitecrawl(released, *crawl(SITE)), {"cwd": folder, "env": remote}, location)


def main(released):
    printed = {}
    with Website() as website, FakeAzure() as azure:
        for kind, location in empty_stores():
            azure.indexes.clear()
            fill(location, released, website, azure)
            (HERE / dump_name(location)).write_text(dump(location))
            printed[kind] = output_of(READING, location, released)
            notes = [row["name"] for row in contents(location)[1]["notes"]]
        servers = {
            "origin": website.origin,
            "endpoint": azure.endpoint,
            "address": next(name.removeprefix("search ") for name in notes if azure.endpoint in name),
            "definition": azure.indexes["sitecrawl"].definition,
            "documents": azure.documents(),
        }
    (HERE / "printed.json").write_text(json.dumps(printed, indent=1) + "\n")
    (HERE / "servers.json").write_text(json.dumps(servers) + "\n")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()))
