"""Writes the files beside it with the release that had format 1, which is commit 366b7a7.

    git worktree add /tmp/released 366b7a7
    python -m tests.store.format_1.make /tmp/released

Each store gets a finished run with a remote index and vectors, a promoted release, a second run with a change
and a removal, a job of the HTTP API, and a third run that is killed with a draft stored and a page to go.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import httpx
import pymongo
from bson import json_util

from sitecrawl.store import SiteStore, open_store
from tests import services
from tests.search.fake_azure import FakeAzure
from tests.store.format_1 import HERE, ORIGIN, SITE, serve
from tests.website import Website, sitecrawl

SITE_FILE = f"metadata: {{name: {SITE}}}\nspec:\n  pages:\n    - route: /declared\n"


def fill(location, released):
    """Return what `sitecrawl pages` prints in the end, and the site's origin."""
    with Website() as website, FakeAzure() as azure, tempfile.TemporaryDirectory() as folder:
        process = {"cwd": folder, "env": os.environ | {"PYTHONPATH": released, "SITECRAWL_STORE": location}}
        crawl = ["crawl", website.url("/sitemap.xml"), "--site", SITE, "--throttle-milliseconds=0"]

        def run(*arguments, **environ):
            settings = process | {"env": process["env"] | environ}
            return subprocess.check_output(sitecrawl(*arguments), text=True, **settings)

        Path(folder, "site.yaml").write_text(SITE_FILE)
        serve(website, edition=1)
        run(*crawl, "--config", "site.yaml", **azure.environ(vectors=True))
        run("promote", SITE, "--from", "current", "--to", "production", "--force")
        serve(website, edition=2)
        run(*crawl)

        port = services.free_port()
        with services.Service(
            sitecrawl("serve", "--port", port, "--allow-private-hosts"), port, **process
        ) as api:
            body = {"sitemapUrl": website.url("/sitemap.xml"), "documentIdPrefix": "by-api", "maxPages": 1}
            httpx.post(
                f"http://127.0.0.1:{port}/ingestion/sitemap", json=body, timeout=120
            ).raise_for_status()
            api.process.terminate()
            api.process.wait()

        serve(website, edition=3)
        website["/late"] = lambda _: threading.Event().wait(120) and None
        with subprocess.Popen(sitecrawl(*crawl), **process) as crawling, open_store(location) as store:
            site = SiteStore(store, SITE)
            services.wait_until(
                lambda: site.drafts.count() and site.listings.count(reason="") == 1, "a draft"
            )
            crawling.kill()
        return run("pages", SITE), website.origin


def main(released):
    # The killed run's lease has run out, and names no real machine.
    with tempfile.TemporaryDirectory() as folder:
        pages, origin = fill(f"{folder}/store.db", released)
        with closing(sqlite3.connect(f"{folder}/store.db")) as db:
            db.execute("UPDATE leases SET machine = 'elsewhere', expires_at = 1")
            lines = ["PRAGMA journal_mode = WAL;", "PRAGMA user_version = 1;", *db.iterdump(), ""]
        (HERE / "sqlite.sql").write_text("\n".join(lines).replace(origin, ORIGIN).replace(folder, "."))
        (HERE / "pages.jsonl").write_text(pages.replace(origin, ORIGIN))

    with tempfile.TemporaryDirectory() as folder, services.mongod(folder) as server:
        uri = f"mongodb://127.0.0.1:{server.port}/sitecrawl"
        _, origin = fill(uri, released)
        with pymongo.MongoClient(uri) as client:
            database, lines = client.sitecrawl, []
            database.leases.update_many({}, {"$set": {"machine": "elsewhere", "expires_at": 1.0}})
            for name in sorted(database.list_collection_names()):
                lines += [[name, "index", index] for index in database[name].list_indexes()]
                lines += [[name, "document", document] for document in database[name].find()]
        text = "".join(f"{json_util.dumps(line)}\n" for line in lines)
        (HERE / "mongodb.jsonl").write_text(text.replace(origin, ORIGIN))


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()))
