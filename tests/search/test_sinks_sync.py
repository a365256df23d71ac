"""Every sink, behind the one sync: whatever happens, the index ends equal to `sitecrawl chunks`."""

import random
import select
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sitecrawl.config import Options, load_options
from sitecrawl.errors import SearchError
from sitecrawl.search import SyncResult, calls, remote, sync, sync_after_run
from sitecrawl.search.remote import syncing
from sitecrawl.search.remote.ledger import LedgerEntry
from sitecrawl.search.remote.sink import CHUNK_FIELDS
from sitecrawl.store import SiteStore
from tests.search.pages import finish_run, put, remove, search, sections, url
from tests.website import ROOT, json_lines, run, sitecrawl

# The command, with batches of two. It is killed when the server has taken one, before the ledger knows.
KILLED_AFTER_A_BATCH = """
import os, signal, sys
from sitecrawl import cli
from sitecrawl.search.remote import syncing

syncing.MAX_BATCH_ITEMS = 2
send = getattr(syncing.Sender, sys.argv[1])

def die(*arguments):
    next(send(*arguments))
    os.kill(os.getpid(), signal.SIGKILL)

setattr(syncing.Sender, sys.argv.pop(1), die)
cli.main()
"""


@pytest.fixture
def site(local_site):
    content = {"title": "Ünï 東京", "tags": ["a b", "it's"], "metadata": {"a.b": {"$é": [1, None]}, "": 0.5}}
    put(local_site, "a", sections("ant", "bee", "cat"), **content)
    put(local_site, "b/c%20d", sections("dog", "eel") + " \\ ' \" %s {x} 𠀀")
    finish_run(local_site)
    return local_site


@pytest.fixture
def assert_in_step(engine, site, options):
    def check():
        lines = json_lines(run(sitecrawl("chunks", site.name, "--out", options.out)).stdout)
        assert lines
        assert engine.chunks() == {line["id"]: {name: line[name] for name in CHUNK_FIELDS} for line in lines}
        assert sync_after_run(site, engine.options()) == SyncResult()

    return check


def test_the_index_is_created_and_then_follows_the_site(engine, site, assert_in_step):
    assert sync_after_run(site, engine.options()) == SyncResult(written=5)
    assert_in_step()
    put(site, "a", sections("fox"))
    remove(site, "b/c%20d")
    assert sync_after_run(site, engine.options()) == SyncResult(written=1, deleted=5)
    assert_in_step()


@pytest.mark.parametrize(("step", "held"), [("upload", 2), ("delete", 3)])
def test_a_kill_in_mid_sync(engine, site, options, assert_in_step, step, held):
    if step == "delete":
        sync_after_run(site, engine.options())
        remove(site, "a")
    variables = {f"SITECRAWL_{name.upper()}": value for name, value in engine.settings.items()}
    arguments = ["sync", site.name, "--out", options.out]
    run([sys.executable, "-c", KILLED_AFTER_A_BATCH, step, *arguments], expect=-signal.SIGKILL, env=variables)
    assert len(engine.chunks()) == held

    put(site, "a", sections("bee", "cat"))  # chunks in doubt go, and others come back
    assert run(sitecrawl(*arguments), env=variables).stdout.startswith(f"{engine.name}: ")
    assert_in_step()


def test_a_server_restart_in_mid_sync(engine, site, assert_in_step, monkeypatch):
    upload = syncing.Sender.upload

    def stop_the_server_after_a_batch(*arguments):
        for number, outcome in enumerate(upload(*arguments)):
            if number == 0:
                engine.server.stop()
            yield outcome

    with monkeypatch.context() as patch:
        patch.setattr(syncing, "MAX_BATCH_ITEMS", 2)
        patch.setattr(syncing.Sender, "upload", stop_the_server_after_a_batch)
        try:
            result = sync_after_run(site, engine.options())
        finally:
            engine.server.start()
    assert (result.written, result.failed) == (2, 3)
    assert "cannot be reached" in result.errors[0]
    assert sync_after_run(site, engine.options()) == SyncResult(written=3)
    assert_in_step()


def test_a_refused_item_holds_back_no_other(engine, site, assert_in_step):
    sync_after_run(site, engine.options())
    engine.refuse()
    put(site, "c", sections("gnu", "poison", "hen"))
    result = sync_after_run(site, engine.options())
    assert (result.written, result.failed, len(result.errors)) == (2, 1, 1)
    assert result.errors[0].startswith(f"{url('c')}: {engine.name} at ")
    engine.heal()
    assert sync_after_run(site, engine.options()) == SyncResult(written=1)
    assert_in_step()


def test_a_deleted_index_is_filled_again(engine, site, assert_in_step):
    sync_after_run(site, engine.options())
    engine.drop()
    assert sync_after_run(site, engine.options()) == SyncResult(written=5)
    assert_in_step()


@pytest.mark.parametrize(
    "command", [["sync", "--rebuild"], *(["forget", "--yes", "--matching", url(each)] for each in ("e", "z"))]
)
def test_a_restored_index_is_mended(engine, site, options, assert_in_step, command):
    put(site, "c", sections("gnu") + " As it was.")
    put(site, "e", sections("hen"))
    sync_after_run(site, engine.options())
    restore = engine.back_up()
    remove(site, "b/c%20d")
    put(site, "c", sections("gnu") + " As it is.")
    put(site, "d", sections("fox"))
    sync_after_run(site, engine.options())
    restore()
    variables = {f"SITECRAWL_{name.upper()}": value for name, value in engine.settings.items()}
    run(sitecrawl(command[0], site.name, *command[1:], "--out", options.out), env=variables)
    assert_in_step()


def test_what_a_restored_store_never_sent_is_deleted_too(engine, site, assert_in_step):
    def add_a_page_and_lose_its_record():
        ledger = list(site.table(LedgerEntry).scan())
        put(site, "later", sections(*range(1100)))
        sync_after_run(site, engine.options())
        site.pages.delete(url=url("later"))
        site.table(LedgerEntry).delete()
        site.table(LedgerEntry).put(ledger)

    add_a_page_and_lose_its_record()
    assert sync(site, engine.options(), rebuild=True) == SyncResult(written=5, deleted=1100)
    assert_in_step()
    add_a_page_and_lose_its_record()
    assert remote.forget(site, engine.options()) == 1105
    assert not engine.rows()


def test_only_the_chunks_that_gain_something_are_sent_again(engine, site, assert_in_step):
    sync_after_run(site, engine.options())
    put(site, "b/c%20d", site.pages.get(url("b/c%20d")).markdown, fields={"price": 9.5, "sizes": ["S", "M"]})
    site.table(LedgerEntry).update({"stamp": ""})  # so that each chunk is compared
    assert sync_after_run(site, engine.options()) == SyncResult(written=2)
    assert_in_step()


def test_sites_create_and_share_one_index_at_once(engine, site):
    others = [SiteStore(site.store, name) for name in ("o'ther", "Example.com")]
    for other in others:
        put(other, "a", sections("ant"))
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda each: sync_after_run(each, engine.options()), [site, *others]))
    assert results == [SyncResult(written=5), SyncResult(written=1), SyncResult(written=1)]
    assert len(search(others[0], engine.options(), "ant bee")) == 1

    assert remote.forget(site, engine.options()) == 5
    assert sorted(row["site"] for row in engine.rows()) == ["Example.com", "o'ther"]


def test_forgetting_can_be_repeated_and_needs_the_server(engine, site, monkeypatch):
    sync_after_run(site, engine.options())
    (line,) = remote.out_of_reach(site, Options())
    assert ("search_url" in line) == ("search_url" in engine.settings)
    assert not remote.out_of_reach(site, engine.options())
    delete = syncing.Sender.delete

    def lose_the_answer(*arguments):
        next(delete(*arguments))
        raise SearchError("no answer")

    with monkeypatch.context() as patch:
        patch.setattr(syncing, "MAX_BATCH_ITEMS", 2)
        patch.setattr(syncing.Sender, "delete", lose_the_answer)
        with pytest.raises(SearchError):
            remote.forget(site, engine.options())
    assert len(engine.chunks()) == 3
    assert remote.out_of_reach(site, Options())

    assert [remote.forget(site, engine.options()) for _ in range(2)] == [5, 0]
    assert not engine.chunks()
    assert not site.table(LedgerEntry).count()
    assert not remote.out_of_reach(site, Options())


def test_forgetting_succeeds_when_the_index_is_gone(engine, site):
    sync_after_run(site, engine.options())
    engine.drop()
    remote.forget(site, engine.options())
    assert not remote.out_of_reach(site, Options())
    with pytest.raises(SearchError, match="run sitecrawl sync"):  # and it made no new one
        search(site, engine.options(), "ant")


def test_one_healthy_sync_repairs_any_history(engine, site, assert_in_step):
    chance = random.Random(1)
    for _ in range(25):
        name = chance.choice(["a", "a/b", "a b", "é"])
        words = chance.choices(["v", "w", "x", "poison"], k=chance.randrange(4))
        put(site, name, sections(*words), document_id_prefix=chance.choice(["", "p"]))
        if chance.random() < 0.25:
            remove(site, name)
        if chance.random() < 0.15:
            engine.drop()
        checks = iter(range(chance.randrange(30)))  # how often the sync may ask before it has to stop
        sync_after_run(site, engine.options(), is_stopping=lambda checks=checks: next(checks, None) is None)
        for thread in threading.enumerate():  # a request that was left behind
            if thread.name == calls.THREAD_NAME:
                thread.join()
    assert not sync_after_run(site, engine.options()).errors
    assert_in_step()


def test_the_ready_site_file_fills_the_index(engine, site):
    name = {"Azure AI Search": "azure-search"}.get(engine.name, engine.name.lower())
    path = ROOT / "pipelines-config" / f"{name}.yaml"
    assert remote.name_of(load_options({"config": path})) == engine.name
    assert sync_after_run(site, load_options({"config": path, **engine.settings})) == SyncResult(written=5)


@pytest.fixture(params=["azure", "opensearch", "postgresql", "embeddings"])
def hanging(request, azure):
    """Options for a service that takes connections and never answers, and a test for whether one came."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = f"127.0.0.1:{listener.getsockname()[1]}"
        settings = {
            "azure": azure.options() | {"azure_search_endpoint": f"http://{server}"},
            "opensearch": {"search_url": f"opensearch+http://{server}/docs"},
            "postgresql": {"search_url": f"postgresql://{server}/docs?connect_timeout=600"},
            "embeddings": azure.options(vectors=True) | {"embeddings_url": f"http://{server}/v1"},
        }
        yield Options(**settings[request.param]), lambda: bool(select.select([listener], [], [], 0)[0])


def test_a_sync_stops_while_the_service_hangs(site, hanging):
    options, has_connected = hanging
    result = sync_after_run(site, options, is_stopping=has_connected)
    assert result.errors == [str(calls.SyncStoppedError())]


def test_a_sync_stops_during_a_pause(site, azure):
    azure.fail_requests(429, times=None, retry_after=60)
    result = sync_after_run(site, Options(**azure.options()), is_stopping=lambda: "write" in azure.requests)
    assert (result.failed, result.errors) == (5, [str(calls.SyncStoppedError())])
    assert azure.requests.count("write") == 1


@pytest.mark.parametrize("hanging", ["azure", "opensearch", "postgresql"], indirect=True)
def test_a_search_gives_up_on_a_service_that_hangs(site, hanging, monkeypatch):
    monkeypatch.setattr(remote, "SEARCH_SECONDS", 0.2)
    with pytest.raises(SearchError, match=r"did not answer within 0\.2 seconds"):
        search(site, hanging[0], "ant")
