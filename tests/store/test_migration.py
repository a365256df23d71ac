"""Stores that the releases with formats 1 and 2 wrote."""

import gzip
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import pymongo
import pytest

from sitecrawl.cli import main
from sitecrawl.config.options import LASTS, Lasts
from sitecrawl.errors import SiteBusyError, StoreError
from sitecrawl.outcomes import Reason
from sitecrawl.search.chunking import hash_of
from sitecrawl.search.remote.ledger import LedgerEntry
from sitecrawl.search.vectors import Vector
from sitecrawl.store import Handling, Page, Range, RunRecord, SiteStore, is_mongodb, migrations, open_store
from sitecrawl.store.contract import FORMAT_VERSION
from tests import services
from tests.store import format_1, format_2
from tests.store.format_1 import SITE, contents, dump_name
from tests.store.test_format import records
from tests.store.test_sqlite import as_a_reader
from tests.website import ROOT, Crawler, json_lines, run

STEPS = [step.__name__ for _, step in migrations.MIGRATIONS]

# Opens the store again and again. It is killed at the first write of a migration, then at the second, and so
# on, and at last just after the migration's end. Prints each migration with the number of kills inside it.
KILLED = """
import itertools, os, signal, sys
from pymongo import monitoring
from sitecrawl import store
from sitecrawl.store import migrations

WRITES = {"insert", "update", "delete", "create", "createindexes", "drop", "alter", "commit"}
writes_left = None

def watch(statement):
    global writes_left
    if writes_left is not None and statement.split()[0].lower() in WRITES:
        if not writes_left:
            os.kill(os.getpid(), signal.SIGKILL)
        writes_left -= 1

class Listener(monitoring.CommandListener):
    started = lambda self, event: watch(event.command_name)
    succeeded = failed = lambda self, event: None

def doomed(step, writes):
    def run(opened):
        global writes_left
        if hasattr(opened, "connection"):
            with opened.connection() as db:
                db.execute("PRAGMA cache_size = 1")  # so that the unfinished work reaches the disk
                db.set_trace_callback(watch)
        writes_left = writes
        step(opened)
        os._exit(0)
    run.__name__ = step.__name__
    return run

monitoring.register(Listener())
for at, (version, step) in enumerate(migrations.MIGRATIONS):
    for writes in itertools.count():
        if not os.fork():
            migrations.MIGRATIONS[at] = version, doomed(step, writes)
            store.open_store(sys.argv[1])
            os._exit(1)
        if (code := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            break
    assert code == 0
    print(step.__name__, writes, flush=True)
"""
# Opens the store when a line comes in, and says which migrations it ran itself.
RACING = """
import sys, time
import pymongo
from sitecrawl.store import SiteStore, migrations, open_store

def slowed(step):
    def run(store):
        print(step.__name__)
        time.sleep(0.05)
        step(store)
    run.__name__ = step.__name__
    return run

migrations.MIGRATIONS[:] = [(version, slowed(step)) for version, step in migrations.MIGRATIONS]
print("ready", flush=True)
input()
with open_store(sys.argv[1]) as store:
    assert all(type(listing.position) is int for listing in SiteStore(store, "docs").listings.scan())
"""


@pytest.fixture(params=[format_1, format_2], ids=["format_1", "format_2"])
def release(request):
    return request.param


def load(release, location):
    release.load(location, format_1.PRINTED_ORIGIN if release is format_1 else None)
    return location


@pytest.fixture
def old(release, store_location):
    return load(release, store_location)


@pytest.fixture
def migrated(release, store_location):
    """What the same store holds after a migration that nothing disturbed."""
    return everything(load(release, f"{store_location}_undisturbed"))


@pytest.fixture
def command(store_location, tmp_path, capsys):
    def output(*arguments):
        assert main([*arguments, "--out", str(tmp_path / "out"), "--store", store_location]) == 0
        return capsys.readouterr().out

    return output


def everything(location):
    """Every record, as sitecrawl reads it."""
    with open_store(location, create=False) as store:
        return {
            (record.TABLE, site): list(store.table(record, site).scan())
            for record in records()
            for site in store.sites(record)
        }


def migrate(location):
    open_store(location, create=False).close()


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


# What the store holds afterwards


def test_opening_migrates_it_and_keeps_every_value(release, old):
    was, before = contents(old)
    assert release.HERE.name == f"format_{was}"
    released = {line.partition(".")[0] for line in Path(f"{release.HERE}.txt").read_text().splitlines()}
    filled = {table for table, rows in before.items() if rows}
    assert released - filled == (set() if release is format_1 else {"jobs"})  # the same in both formats
    migrate(old)
    version, after = contents(old)
    assert version == FORMAT_VERSION
    assert "link_checks" not in after

    # The tests below cover the columns that a migration rewrites.
    rewritten = {"listings": {"position", "reason", "redirects"}, "runs": {"plan", "report"}}
    rewritten |= dict.fromkeys(["pages", "drafts"], {"digest"} if release is format_1 else set())
    for record in records():
        key, *others = (field.name for field in fields(record))
        rows = {(row["site"], row[key]): row for row in after.get(record.TABLE, [])}
        assert all(set(row) == {"site", key, *others} for row in rows.values())
        for row in before.get(record.TABLE, []):
            if (record.TABLE, row[key]) == ("notes", "embeddings"):  # now a part of the site's memory
                continue
            kept = {name: row[name] for name in row.keys() - rewritten.get(record.TABLE, set())}
            assert kept.items() <= rows[row["site"], row[key]].items()

    assert sum(map(len, everything(old).values())) == sum(map(len, after.values()))
    assert contents(old) == (version, after)


def test_the_frontier_keeps_its_order(old):
    rows = sorted(contents(old)[1]["listings"], key=lambda row: row["position"])
    with open_store(old) as store:
        for name in {row["site"] for row in rows}:
            listings = SiteStore(store, name).uncapped_listings([], handling=[Handling.FETCH, Handling.SKIP])
            expected = [row["url"] for row in rows if row["site"] == name and row["position"] < "8"]
            assert [listing.url for listing in listings] == expected


def test_what_was_told_by_positions_and_messages_is_typed(store_location):
    format_2.load(store_location)
    with open_store(store_location) as store:
        docs, dated, capped = (SiteStore(store, name) for name in (SITE, "dated", "capped"))
        assert [run.kind for run in docs.runs.scan()] == ["crawl", "crawl", "forget", "crawl"]
        assert [listing.url.rpartition("/")[2] for listing in docs.listings.scan(queue=Range(""))] == ["late"]
        assert set(dated.listings.tally("handling")) == {"fetch", "skip", "refuse", ""}
        assert [page.title for page in dated.pages.scan(doubt=Reason.SOFT_404)] == ["Flaky"]
        assert capped.listings.count(handling=Handling.CAP) == capped.last_run().report["reasons"]["cap"] > 0


def test_sqlite_keeps_the_content_last_and_a_users_own_views_indexes_and_triggers(release, tmp_path):
    location = load(release, str(tmp_path / "store.db"))
    runs = len(contents(location)[1]["runs"])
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
    assert len(tables["runs"]) == runs


# What commands print afterwards


def test_commands_print_what_the_release_printed(release, old, command):
    printed = json.loads((release.HERE / "printed.json").read_text())
    for arguments, expected in printed["mongodb" if is_mongodb(old) else "sqlite"]:
        output = command(*arguments)
        if release is format_2 and arguments[0] != "search":  # pages and chunks have gained one key
            assert output.replace('"fields": {}, ', "") == expected, arguments
        elif expected.startswith("{"):  # later releases print more keys, and rank otherwise
            for now, was in zip(json_lines(output), json_lines(expected), strict=True):
                assert all(now[key] == was[key] for key in was.keys() - {"score"}), arguments
        else:  # and their tables are narrower
            assert output.split() == expected.split(), arguments


def test_its_releases_and_its_report_are_written_again(old, command, tmp_path):
    command("export", SITE, "--env", "production")
    assert "/offer</loc>" in (tmp_path / "out" / SITE / "production" / "sitemap.xml").read_text()
    command("report", SITE)
    assert "Listed URLs that redirect" in (tmp_path / "out" / SITE / "report.html").read_text()


def test_findings_prints_the_examples_of_a_format_1_report(store_location, command):
    origin = format_1.PRINTED_ORIGIN
    load(format_1, store_location)
    assert json_lines(command("findings", SITE)) == [
        {"code": "redirected", "url": f"{origin}/old", "detail": f"redirects to {origin}/news"},
        {"code": "non_canonical", "url": f"{origin}/print", "detail": f"its canonical is {origin}/"},
    ]


# Kills, other processes and missing rights


def test_a_kill_at_any_write_of_any_migration_loses_nothing(release, old, migrated):
    kills = dict(map(str.split, run([sys.executable, "-c", KILLED, old], cold=True).stdout.splitlines()))
    assert list(kills) == STEPS
    idle = {"name_feed_starts", *(["rehash_pages"] if release is format_2 else [])}  # neither has a feed
    assert {step for step, count in kills.items() if count == "0"} == idle
    assert everything(old) == migrated


def test_of_two_processes_that_open_it_at_once_one_migrates_and_the_other_waits(old, migrated):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    racing = [sys.executable, "-c", RACING, old]
    with subprocess.Popen(racing, **pipes) as first, subprocess.Popen(racing, **pipes) as second:
        assert first.stdout.readline() == second.stdout.readline() == "ready\n"
        for process in (first, second):
            print(file=process.stdin, flush=True)
        assert sorted(process.stdout.read().split() for process in (first, second)) == [[], STEPS]
    assert first.returncode == second.returncode == 0
    assert everything(old) == migrated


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

    monkeypatch.setattr(migrations, "is_held", overtaken)
    migrate(old)
    assert contents(old)[0] == FORMAT_VERSION


def test_a_file_that_may_only_be_read_is_left_as_it_is_and_the_error_says_what_to_do(release):
    with tempfile.TemporaryDirectory() as folder:  # only their owner may enter pytest's own folders
        path = Path(load(release, f"{folder}/store.db"))
        before = path.read_bytes()
        with as_a_reader(path), pytest.raises(StoreError, match=r"needs a migration.*`sitecrawl sites`"):
            migrate(str(path))
        assert path.read_bytes() == before
        assert main(["sites", "--store", str(path)]) == 0
        with as_a_reader(path):
            assert everything(str(path))["pages", SITE]


def test_a_mongodb_user_who_may_only_read_is_told_what_to_do(tmp_path):
    with services.mongod(tmp_path, "--auth") as server:
        uri = f"mongodb://{{}}127.0.0.1:{server.port}/sitecrawl?authSource=admin".format
        with pymongo.MongoClient(uri("")) as client:
            client.admin.command("createUser", "owner", pwd="a", roles=["root"])
        with pymongo.MongoClient(uri("owner:a@")) as client:
            client.admin.command("createUser", "reader", pwd="b", roles=[{"role": "read", "db": "sitecrawl"}])
        format_2.load(uri("owner:a@"))
        with pytest.raises(StoreError, match=r"needs a migration.*`sitecrawl sites`"):
            migrate(uri("reader:b@"))
        migrate(uri("owner:a@"))
        assert everything(uri("reader:b@"))["pages", SITE]


# The next crawl


@pytest.fixture
def crawler(website, tmp_path, store_location):
    crawler = Crawler(website, tmp_path / "out", store_location)
    crawler.name = SITE
    return crawler


def test_a_crawl_exits_with_4_while_an_older_sitecrawl_is_at_work(release, crawler, website):
    release.load(crawler.store, website.origin)
    set_lease(crawler.store, "shop", time.time() + 60)
    crawler(site=SITE, expect=4)


def test_the_interrupted_run_is_resumed_and_keeps_no_old_output(release, crawler, website, azure, tmp_path):
    remote = {"azure": azure} if release is format_2 else {}
    release.load(crawler.store, website.origin, **remote)
    release.serve(website, edition=3)
    environ = azure.environ(vectors=True) if remote else {}
    with open_store(crawler.store) as store:
        site = SiteStore(store, SITE)
        interrupted = site.last_run().number
        assert site.drafts.update({"markdown": "old output", "digest": "old"})
        site.pages.update({"markdown": "old output", "digest": "old"}, live_since=interrupted)

    report = crawler(site=SITE, env=environ)
    assert (report["success"], report["run"]) == (True, interrupted)
    assert not website.fetched(304)
    fresh = Crawler(website, tmp_path / "fresh")
    fresh.name = SITE
    fresh(site=SITE)

    def texts(crawl):
        return {path: (page["markdown"], page["aliases"]) for path, page in crawl.pages().items()}

    assert texts(crawler) == texts(fresh)
    assert "third edition" in texts(crawler)["/news"][0]
    assert set(crawler.listed()) == {*fresh.listed(), "/declared"}
    assert "production" in crawler.cli("releases").stdout


def test_a_page_with_the_same_text_is_unchanged_and_keeps_its_date(release, crawler, website):
    release.load(crawler.store, website.origin)
    release.serve(website, edition=2)

    def dates():
        with open_store(crawler.store) as store:
            pages = SiteStore(store, SITE).live_pages()
            return {website.path(page.url): (page.changed_in, page.changed_at) for page in pages}

    before = dates()
    expect = 3 if release is format_2 else 0  # its site has a soft 404 that has yet to last
    report = crawler(site=SITE, reset="azure_search_endpoint,embeddings_model", expect=expect)
    assert report["changedUrls"]["changed"] == []
    assert {"/", "/news"} <= set(website.fetched(200))
    after = dates()
    assert {"/", "/news"} <= before.keys() & after.keys()
    assert all(before[path] == after[path] for path in before.keys() & after.keys())


# Search


def test_a_crawl_embeds_and_sends_only_what_has_changed(crawler, command, website, azure):
    format_2.load(crawler.store, website.origin, azure)
    format_2.serve(website, edition=3)
    command("sync", SITE, *flags(azure.options(vectors=True)))  # the chunks' ids depend on the site's port
    azure.uploaded.clear()
    crawler(site=SITE, env=azure.environ(vectors=True))
    sent = [azure.documents()[key]["url"] for key in azure.uploaded]
    assert sorted(map(website.path, sent)) == ["/late", "/news"]
    assert sorted(text.partition("\n")[0] for text in azure.embedded) == [
        "All about fresh",
        "All about late",
        "News",
    ]


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


@pytest.fixture
def finished(store_location, azure):
    """The site of format 2, without the page that its killed run added and no index has."""
    format_2.load(store_location, azure=azure)
    with open_store(store_location) as store:
        site = SiteStore(store, SITE)
        site.pages.delete(live_since=site.last_run().number)
        yield site


def test_the_remote_index_gets_only_what_is_new_and_its_vectors_are_found_again(finished, command, azure):
    sync, before = ["sync", SITE, *flags(azure.options(vectors=True))], azure.documents()
    command(*sync)
    finished.table(LedgerEntry).update({"stamp": ""})  # so that each chunk is compared too
    command(*sync)
    assert [azure.documents()[key]["paths"] for key in azure.uploaded] == [["/print"]]  # of a copy
    assert azure.writes == 1
    command(*sync, "--rebuild")
    assert set(azure.uploaded) == before.keys()
    assert azure.embedded == []
    for key, document in azure.documents().items():
        assert document | before[key] == document | {"paths": before[key]["paths"]}


def test_the_remote_index_of_format_1_is_brought_up_to_date_once(store_location, command, azure):
    """Its chunks lack today's fields, and its vectors are of their text without the headings."""
    was = re.search(r"search (http://[\d.:]+)/", (format_1.HERE / dump_name(store_location)).read_text())[1]
    prefixes = [hash_of(f"{endpoint}/sitecrawl")[:12] for endpoint in (was, azure.endpoint)]
    replacements = {format_1.ORIGIN: format_1.PRINTED_ORIGIN, was: azure.endpoint, prefixes[0]: prefixes[1]}
    format_1.restore(format_1.HERE, store_location, replacements)
    entries = contents(store_location)[1]["search_entries"]
    removed = next(json.loads(entry["chunks"]) for entry in entries if entry["key"].endswith("/offer"))
    sync = ["sync", SITE, *flags(azure.options(vectors=True))]
    command(*sync)
    assert removed.keys() <= set(azure.deleted)
    assert azure.urls() == {page["url"] for page in json_lines(command("pages", SITE))}
    azure.reset_counts()
    command(*sync)
    assert (azure.writes, azure.embedded) == (0, [])


def test_the_embedded_index_keeps_its_vectors(finished, command, azure, tmp_path):
    finished.table(Vector).delete()
    index = tmp_path / "out" / SITE / "search.db"
    index.parent.mkdir(parents=True)
    index.write_bytes(gzip.decompress((format_2.HERE / "search.db.gz").read_bytes()))
    embeddings = flags(
        {name: each for name, each in azure.options(vectors=True).items() if "azure" not in name}
    )
    command("sync", SITE, *embeddings, "--reset=azure_search_endpoint")
    assert "/news" in command("search", SITE, "edition", *embeddings)
    assert azure.embedded == ["edition"]


def test_a_site_remembers_the_options_of_its_last_run(store_location, command):
    format_2.load(store_location)
    with open_store(store_location) as store:
        last = SiteStore(store, SITE).last_run().options
    remembered = {each["option"]: each["value"] for each in json_lines(command("sites", SITE, "--json"))}
    assert remembered == {name: last[name] for name in last if LASTS.get(name, Lasts.RUN) is not Lasts.RUN}
    assert "azure_search_endpoint" in remembered


def test_a_page_from_a_feed_is_given_to_the_last_start(store):
    site = SiteStore(store, SITE)
    site.runs.put([RunRecord(1, plan={"start": "https://example.com/feed"})])
    site.pages.put([Page("https://example.com/a", sources=["feed", "https://example.com/"])])
    migrations.name_feed_starts(store)
    assert next(site.pages.scan()).sources == ["feed https://example.com/feed", "https://example.com/"]
