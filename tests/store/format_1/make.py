"""Writes the files beside it with the release that had format 1, which is commit 366b7a7.

    git worktree add /tmp/released 366b7a7 && /tmp/released/run true
    python -m tests.store.format_1.make /tmp/released

Each store gets a finished run with a remote index and vectors, a promoted release, a second run with a change
and a removal, a job of the HTTP API, and a third run that is killed with a draft stored and a page to go.
"""

import json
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

from sitecrawl.store import is_mongodb
from tests import services
from tests.search.fake_azure import FakeAzure
from tests.store.format_1 import HERE, ORIGIN, PRINTED_ORIGIN, SITE, contents, dump_name, load, serve
from tests.website import Website

SITE_FILE = f"metadata: {{name: {SITE}}}\nspec:\n  pages:\n    - route: /declared\n"
READING = [
    *([command, SITE] for command in ("pages", "changes", "releases", "runs")),
    ["search", SITE, "second edition", "--json"],
    *(["explain", SITE, PRINTED_ORIGIN + path] for path in ("/news", "/print", "/old", "/offer", "/late")),
    ["explain", "by-api", f"{PRINTED_ORIGIN}/news"],
    *(["report", site, "--csv"] for site in (SITE, "by-api")),
]


def sitecrawl(released, *arguments):
    return [f"{released}/.venv/bin/python", "-m", "sitecrawl", *map(str, arguments)]


def fill(location, released):
    """Return the site's origin."""
    with Website() as website, FakeAzure() as azure, tempfile.TemporaryDirectory() as folder:
        process = {"cwd": folder, "env": os.environ | {"SITECRAWL_STORE": location}}
        crawl = ["crawl", website.url("/sitemap.xml"), "--site", SITE, "--throttle-milliseconds=0"]

        def run(*arguments, **environ):
            settings = process | {"env": process["env"] | environ}
            return subprocess.check_output(sitecrawl(released, *arguments), text=True, **settings)

        Path(folder, "site.yaml").write_text(SITE_FILE)
        serve(website, edition=1)
        run(*crawl, "--config", "site.yaml", **azure.environ(vectors=True))
        run("promote", SITE, "--from", "current", "--to", "production", "--force")
        serve(website, edition=2)
        run(*crawl)

        port = services.free_port()
        with services.Service(
            sitecrawl(released, "serve", "--port", port, "--allow-private-hosts"), port, **process
        ) as api:
            body = {"sitemapUrl": website.url("/sitemap.xml"), "documentIdPrefix": "by-api", "maxPages": 1}
            httpx.post(
                f"http://127.0.0.1:{port}/ingestion/sitemap", json=body, timeout=120
            ).raise_for_status()
            api.process.terminate()
            api.process.wait()

        serve(website, edition=3)
        website["/late"] = lambda _: threading.Event().wait(120) and None
        kill_at_the_last_page(sitecrawl(released, *crawl), process, location)
        return website.origin


def kill_at_the_last_page(command, process, location):
    def is_due():
        _, tables = contents(location)
        waiting = [row for row in tables["listings"] if row["site"] == SITE and not row["reason"]]
        return tables.get("drafts") and len(waiting) == 1

    with subprocess.Popen(command, **process) as crawling:
        services.wait_until(is_due, "a draft")
        crawling.kill()


def dump(location):
    """A store as text. The killed run's lease has run out, and names no real machine."""
    if not is_mongodb(location):
        with closing(sqlite3.connect(location)) as db:
            db.execute("UPDATE leases SET machine = 'elsewhere', expires_at = 1")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            lines = ["PRAGMA journal_mode = WAL;", f"PRAGMA user_version = {version};", *db.iterdump(), ""]
        return "\n".join(lines)
    with pymongo.MongoClient(location) as client:
        database, lines = client.get_default_database(), []
        database.leases.update_many({}, {"$set": {"machine": "elsewhere", "expires_at": 1.0}})
        for name in sorted(database.list_collection_names()):
            lines += [[name, "index", index] for index in database[name].list_indexes()]
            lines += [[name, "document", document] for document in database[name].find()]
    return "".join(f"{json_util.dumps(line)}\n" for line in lines)


def empty_stores():
    with tempfile.TemporaryDirectory() as folder, services.mongod(folder) as server:
        yield "sqlite", f"{folder}/store.db"
        yield "mongodb", f"mongodb://127.0.0.1:{server.port}/sitecrawl"


def output_of(commands, location, released):
    """Each command, with what the release prints for it."""
    with tempfile.TemporaryDirectory() as folder:
        environ = os.environ | {"SITECRAWL_STORE": location}
        return [
            [
                command,
                subprocess.check_output(sitecrawl(released, *command), text=True, cwd=folder, env=environ),
            ]
            for command in commands
        ]


def write_dumps(released):
    for _, location in empty_stores():
        origin = fill(location, released)
        (HERE / dump_name(location)).write_text(dump(location).replace(origin, ORIGIN))


def write_output(released):
    printed = {}
    for kind, location in empty_stores():
        load(location, PRINTED_ORIGIN)
        printed[kind] = output_of(READING, location, released)
    (HERE / "printed.json").write_text(json.dumps(printed, indent=1) + "\n")


if __name__ == "__main__":
    write_dumps(str(Path(sys.argv[1]).resolve()))
    write_output(str(Path(sys.argv[1]).resolve()))
