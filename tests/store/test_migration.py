"""Stores that the release with format 1 wrote."""

import json
import signal
import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import fields

import pymongo
import pytest

from sitecrawl.errors import SiteBusyError
from sitecrawl.store import Not, Page, Range, SiteLock, SiteStore, is_mongodb, migration, open_store
from sitecrawl.store.contract import FORMAT_VERSION, column_types
from tests.store import format_1
from tests.store.format_1 import HERE, SITE, contents
from tests.store.test_format import records
from tests.website import Crawler, json_lines, run

# Takes the site's lock, and dies at the first statement of the migration that has the given words.
KILLED = """
import os, signal, sqlite3, sys
from pymongo import monitoring
from sitecrawl.store import SiteLock, SiteStore, open_store

def watch(statement):
    if sys.argv[2] in str(statement):
        os.kill(os.getpid(), signal.SIGKILL)

class Listener(monitoring.CommandListener):
    started = lambda self, event: watch(event.command)
    succeeded = failed = lambda self, event: None

monitoring.register(Listener())
store = open_store(sys.argv[1])
if hasattr(store, "connection"):
    with store.connection() as db:
        db.execute("PRAGMA cache_size = 1")  # so that the unfinished work reaches the disk
        db.set_trace_callback(watch)
SiteLock(SiteStore(store, "docs")).acquire()
"""


@pytest.fixture
def old(store_location):
    format_1.load(store_location)
    return store_location


def everything(location):
    """Every record, as sitecrawl reads it."""
    with open_store(location, create=False) as store:
        return {
            (record.TABLE, site): list(store.table(record, site).scan())
            for record in records()
            for site in store.sites(record)
        }


def migrate(location):
    with open_store(location, create=False) as store, SiteLock(SiteStore(store, "another")):
        pass


def set_lease(location, site, expires_at):
    """As the older sitecrawl would, without migrating."""
    if is_mongodb(location):
        with pymongo.MongoClient(location) as client:
            client.get_default_database().leases.update_one(
                {}, {"$set": {"site": site, "expires_at": expires_at}}
            )
    else:
        with closing(sqlite3.connect(location)) as db, db:
            db.execute("UPDATE leases SET site = ?, expires_at = ?", [site, expires_at])


def test_it_is_read_whole_and_left_as_it_is(old):
    before = version, tables = contents(old)
    read = everything(old)
    assert version == 1
    released = {line.partition(".")[0] for line in (HERE.parent / "format_1.txt").read_text().splitlines()}
    assert {table for table, _ in read} == released
    assert sum(map(len, read.values())) == sum(map(len, tables.values()))
    assert contents(old) == before


def test_commands_that_read_print_what_they_did_and_do_not_migrate(old, website, tmp_path):
    crawler = Crawler(website, tmp_path / "out", old)
    crawler.name = SITE
    expected = json_lines((HERE / "pages.jsonl").read_text())
    printed = json_lines(crawler.cli("pages").stdout)
    assert [{key: page[key] for key in expected[0]} for page in printed] == expected
    assert "/offer" in crawler.cli("changes").stdout
    assert "/news" in crawler.cli("search", "second edition").stdout
    assert "production" in crawler.cli("releases").stdout
    assert "killed" in crawler.cli("runs").stdout
    crawler.cli("explain", f"{format_1.ORIGIN}/print")
    crawler.cli("report")
    crawler.cli("export", "--env", "production")
    assert "/offer</loc>" in (crawler.out / SITE / "production" / "sitemap.xml").read_text()
    assert contents(old)[0] == 1


@pytest.mark.parametrize(
    ("where", "matches"),
    [
        ({"why": ""}, True),
        ({"why": "delisted"}, False),
        ({"why": ["", "delisted"]}, True),
        ({"why": Not("")}, False),
        ({"why": Not("delisted")}, True),
        ({"redirects": Not("[]")}, False),
        ({"http_status": Range(-1, 0)}, True),
        ({"http_status": Range(0, 500)}, False),
        ({"http_status": Range(-5, -1)}, False),
    ],
    ids=str,
)
def test_a_condition_takes_a_new_column_for_its_default(old, where, matches):
    with open_store(old) as store:
        pages = SiteStore(store, SITE).pages
        assert pages.count(**where) == len(list(pages.scan(["why"], **where))) == matches * pages.count()
        assert pages.tally("why") == {"": pages.count()}


def test_the_first_write_migrates_it_and_keeps_every_value(old):
    read, (_, before) = everything(old), contents(old)
    migrate(old)
    version, after = contents(old)
    assert version == FORMAT_VERSION
    assert everything(old) == read
    for table, rows in before.items():
        assert [{key: new[key] for key in row} for row, new in zip(rows, after[table], strict=True)] == rows
    assert all(set(row) == {"site", *column_types(Page)} for row in after["pages"])


def test_a_reader_that_is_open_meanwhile_sees_the_new_columns(old):
    with open_store(old) as reader, open_store(old) as writer:
        site = SiteStore(reader, SITE)
        assert site.pages.count(why="delisted") == site.versions.count() == 0
        changed = SiteStore(writer, SITE).pages.update({"why": "delisted"}, change="removed")
        assert site.pages.count(why="delisted") == changed == 1


@pytest.mark.parametrize(
    "moments",
    [
        ("DELETE FROM pages_before", "'update': 'pages'"),
        ("DROP TABLE listings_before", "'update': 'listings'"),
        ("user_version = ", "$unset"),
    ],
    ids=["early", "halfway", "last"],
)
def test_a_kill_during_the_migration_loses_nothing(old, moments):
    read = everything(old)
    run([sys.executable, "-c", KILLED, old, moments[is_mongodb(old)]], expect=-signal.SIGKILL)
    assert everything(old) == read
    migrate(old)
    assert everything(old) == read
    assert all("redirects" in row for table in ("pages", "listings") for row in contents(old)[1][table])


@pytest.mark.parametrize(("holder", "words"), [("shop", "holds shop"), ("/server/1", "serves the HTTP API")])
def test_it_is_not_migrated_under_an_older_sitecrawl_at_work(old, holder, words):
    set_lease(old, holder, time.time() + 60)
    before = contents(old)
    with pytest.raises(SiteBusyError, match=f"needs a migration.*{words}"):
        migrate(old)
    assert contents(old) == before


def test_a_run_that_has_just_migrated_it_is_not_taken_for_an_older_one(old, monkeypatch):
    def overtaken(*_):
        monkeypatch.undo()
        migrate(old)
        return True

    monkeypatch.setattr(migration, "is_held", overtaken)
    migrate(old)
    assert contents(old)[0] == FORMAT_VERSION


def test_sqlite_keeps_the_content_last_and_a_users_own_views_indexes_and_triggers(tmp_path):
    location = str(tmp_path / "store.db")
    format_1.load(location)
    own = [
        "CREATE VIEW titles AS SELECT title FROM pages WHERE state = 'live'",
        'CREATE INDEX "by title" ON pages (title)',
        "CREATE TRIGGER on_removal AFTER DELETE ON pages BEGIN DELETE FROM runs; END",
    ]
    with closing(sqlite3.connect(location)) as db:
        db.executescript(";".join(own))
        titles = sorted(db.execute("SELECT * FROM titles"))
        migrate(location)
        assert {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")} >= set(own)
        assert sorted(db.execute("SELECT * FROM titles")) == titles
    _, tables = contents(location)
    assert list(tables["pages"][0]) == ["site", *(field.name for field in fields(Page))]
    assert len(tables["runs"]) == 4


def test_a_healthy_run_follows_the_interrupted_one(store_location, website, tmp_path):
    format_1.load(store_location, website.origin)
    format_1.serve(website, edition=3)
    crawler, fresh = Crawler(website, tmp_path / "out", store_location), Crawler(website, tmp_path / "fresh")
    crawler.name = fresh.name = SITE

    set_lease(store_location, "shop", time.time() + 60)
    crawler(site=SITE, expect=4)
    set_lease(store_location, SITE, 1)
    assert crawler(site=SITE)["success"]
    fresh(site=SITE)

    def texts(crawl):
        return {path: (page["markdown"], page["aliases"]) for path, page in crawl.pages().items()}

    assert texts(crawler) == texts(fresh)
    assert "third edition" in json.dumps(texts(crawler)["/news"])
    assert set(crawler.listed()) == {*fresh.listed(), "/declared"}
    assert "production" in crawler.cli("releases").stdout
