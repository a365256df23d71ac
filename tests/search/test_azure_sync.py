"""The real SDK against the stand-in, on both stores: the index ends equal to the store, whatever happens."""

import json
import random

import pytest

from sitecrawl.config import Options
from sitecrawl.errors import StoreError
from sitecrawl.search import SyncResult, sync, sync_after_run
from sitecrawl.search.chunking import chunks_of
from sitecrawl.search.remote.ledger import Ledger, LedgerEntry
from sitecrawl.search.remote.sink import chunk_of
from sitecrawl.search.vectors import Vector, text_to_embed
from sitecrawl.store import SiteStore
from tests.search.fake_azure import FakeAzure
from tests.search.pages import push, put, remove, sections, url


def texts(azure, index="sitecrawl"):
    return sorted(document["text"] for document in azure.documents(index).values())


def die_before_recording(monkeypatch, site, azure, **options):
    """The index takes a batch, and the store never hears of it."""
    write = Ledger.write

    def failing(ledger, entries):
        if azure.writes:
            raise StoreError("the disk is full")
        write(ledger, entries)

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "write", failing)
        with pytest.raises(StoreError):
            push(site, azure, **options)


def test_nothing_is_sent_without_an_endpoint(site, options):
    assert sync_after_run(site, options) is None


def test_a_document_carries_the_page(site, azure):
    content = {
        "title": "Guide",
        "tags": ["docs"],
        "metadata": {"a.b": {"$é": 1}},
        "document_id_prefix": "web",
    }
    put(site, "a", "# One\n\n## Two\n\nBody.", **content)
    assert push(site, azure) == SyncResult(written=1)
    (document,) = azure.documents().values()
    assert document.pop("id").startswith("web")
    assert json.loads(document.pop("metadata")) == content["metadata"]
    assert document == {
        "fields": "{}",
        "field_values": [],
        "site": "example.com",
        "url": url("a"),
        "title": "Guide",
        "headings": ["One", "Two"],
        "text": "# One\n\n## Two\n\nBody.",
        "tags": ["docs"],
        "link": url("a"),
        "position": 0,
        "paths": ["/a"],
        "words": ["guide", "one", "two", "guide", "one", "two", "one two body"],
        "heading_words": "two",
    }


@pytest.mark.parametrize("vectors", [False, True])
def test_an_unchanged_site_costs_two_reads(site, azure, vectors):
    put(site, "a", sections("x", "y"))
    put(site, "empty", "")
    push(site, azure, vectors=vectors)
    assert push(site, azure, vectors=vectors) == SyncResult()
    assert azure.requests == ["read", "lookup"]


def test_five_chunks_become_two(site, azure):
    put(site, "a", sections(*"vwxyz"))
    push(site, azure)
    put(site, "a", sections(*"vz"))
    assert push(site, azure) == SyncResult(written=1, deleted=3)  # z has a new position
    assert texts(azure) == [sections("v"), sections("z")]


def test_only_changed_chunks_are_sent(site, azure):
    put(site, "a", sections(*"xyz"))
    push(site, azure)
    put(site, "a", sections(*"wyz") + " More.")
    assert push(site, azure) == SyncResult(written=2, deleted=1)
    assert azure.writes == 3


def test_a_removed_page_leaves_nothing(site, azure):
    put(site, "a", sections(*"xy"))
    put(site, "b", sections("z"))
    push(site, azure)
    remove(site, "a")
    site.pages.delete(url=url("b"))
    assert push(site, azure) == SyncResult(deleted=3)
    assert not azure.documents()
    assert not site.table(LedgerEntry).count()


@pytest.mark.parametrize("status", [400, 503])
def test_two_of_three_are_accepted_and_the_next_sync_sends_the_third(site, azure, status):
    put(site, "a", sections(*"xyz"))
    azure.fail_items(status, lambda document: "on y" in document["text"])
    result = push(site, azure)
    assert (result.written, result.failed) == (2, 1)
    assert url("a") in result.errors[0]
    assert azure.writes == {400: 3, 503: 7}[status]
    azure.heal()
    assert push(site, azure) == SyncResult(written=1)
    assert azure.writes == 1
    assert len(azure.documents()) == 3


def test_a_failed_deletion_is_tried_again(site, azure):
    put(site, "a", sections("x"))
    push(site, azure)
    remove(site, "a")
    azure.fail_items(503)
    assert push(site, azure).failed == 1
    azure.heal()
    assert push(site, azure) == SyncResult(deleted=1)


def test_a_crash_after_the_acknowledgement_leaves_no_orphan(site, azure, monkeypatch):
    put(site, "a", sections(*"xyz"))
    put(site, "b", sections("w"))
    die_before_recording(monkeypatch, site, azure)
    assert len(azure.documents()) == 4
    put(site, "a", sections("x"))
    remove(site, "b")
    push(site, azure)
    assert texts(azure) == [sections("x")]


def test_a_page_that_changes_back_after_a_crash_is_sent_again(site, azure, monkeypatch):
    put(site, "a", "Old.")
    push(site, azure)
    put(site, "a", "New.")
    die_before_recording(monkeypatch, site, azure)
    put(site, "a", "Old.")
    push(site, azure)
    assert texts(azure) == ["Old."]


def test_a_new_prefix_or_chunk_size_replaces_the_chunks(site, azure):
    markdown = "\n\n".join(f"{number} " + "word " * 30 for number in range(3))
    put(site, "a", markdown, document_id_prefix="old")
    assert push(site, azure, chunk_characters=200) == SyncResult(written=3)
    assert push(site, azure) == SyncResult(written=1, deleted=2)
    put(site, "a", markdown, document_id_prefix="new")
    assert push(site, azure) == SyncResult(written=1, deleted=1)
    assert [key[:3] for key in azure.documents()] == ["new"]


def test_each_index_has_its_own_record(site, azure):
    put(site, "a", sections(*"xy"))
    push(site, azure)
    put(site, "a", sections("x"))
    assert push(site, azure, azure_search_index="other") == SyncResult(written=1)
    with FakeAzure() as second:
        assert push(site, second) == SyncResult(written=1)
    assert push(site, azure, azure_search_endpoint=f"{azure.endpoint}/") == SyncResult(deleted=1)


@pytest.mark.parametrize("remade_by_another", [False, True])
def test_a_deleted_index_is_filled_again(site, azure, remade_by_another):
    put(site, "a", sections(*"xy"))
    push(site, azure)
    azure.indexes.clear()
    if remade_by_another:
        push(SiteStore(site.store, "another"), azure)
    assert push(site, azure) == SyncResult(written=2)


def test_an_edited_definition_causes_no_writes(site, azure):
    put(site, "a", sections("x"))
    push(site, azure)
    azure.define(azure.indexes["sitecrawl"].definition | {"description": "Edited in the portal"})
    assert push(site, azure) == SyncResult()


def test_an_index_that_refuses_the_lookup_is_filled_again(site, azure):
    put(site, "a", sections("x"))
    push(site, azure)
    azure.fail_requests(400, times=None, on="lookup")
    assert push(site, azure) == SyncResult(written=1)


def test_two_sites_with_one_prefix_and_url_share_an_index(site, azure):
    other = SiteStore(site.store, "other")
    for each in (site, other):
        put(each, "a", "Same.", document_id_prefix="web")
        push(each, azure)
    remove(site, "a")
    assert sync(site, Options(**azure.options()), rebuild=True) == SyncResult(deleted=1)
    assert [document["site"] for document in azure.documents().values()] == ["other"]


def test_a_rebuild_restores_what_was_deleted_by_hand_and_outlasts_an_outage(site, azure):
    put(site, "a", sections(*"xy"))
    push(site, azure)
    azure.indexes["sitecrawl"].documents.popitem()
    azure.fail_requests(503, times=None, on="any")
    assert sync(site, Options(**azure.options()), rebuild=True).failed == 2
    azure.heal()
    assert push(site, azure) == SyncResult(written=2)


def test_vectors_are_asked_for_new_text_only(site, azure):
    put(site, "a", sections(*"xy"))
    push(site, azure, vectors=True)
    assert len(azure.embedded) == 2

    put(site, "a", sections("y") + "\n\n# Top\n\nNew.", tags=["new"])
    put(site, "moved", sections("x"))
    assert push(site, azure, vectors=True) == SyncResult(written=3, deleted=1)
    assert ["New." in text for text in azure.embedded] == [True]

    azure.indexes.clear()
    assert push(site, azure, vectors=True) == SyncResult(written=3)
    assert not azure.embedded
    for each in azure.documents().values():
        assert each["vector"] == azure.vector(text_to_embed(chunk_of(each)))

    remove(site, "a")
    push(site, azure, vectors=True)
    assert site.table(Vector).count() == 1


@pytest.mark.parametrize("seed", range(3))
def test_one_healthy_sync_repairs_any_history(site, azure, monkeypatch, seed):
    chance = random.Random(seed)
    for _ in range(30):
        name = chance.choice(["a", "a/b", "a b", "é", "～", "𠀀"])
        settings = {"vectors": chance.random() < 0.5, "chunk_characters": chance.choice([200, 2000])}
        if chance.random() < 0.25:
            remove(site, name)
        else:
            markdown = sections(
                *chance.choices("vwxyz", k=chance.randrange(5))
            ) + " More." * chance.randrange(60)
            put(site, name, markdown, document_id_prefix=chance.choice(["", "p"]))
        match chance.randrange(7):
            case 0:
                azure.fail_items(chance.choice([400, 503]), lambda _: chance.random() < 0.5)
            case 1:
                azure.fail_requests(chance.choice([0, 429, 503]), times=None)
            case 2:
                azure.fail_requests(500, times=None, on=chance.choice(["any", "embed", "lookup", "define"]))
            case 3:
                azure.indexes.clear()
            case 4:
                put(site, "crash", sections(str(chance.random())))
                die_before_recording(monkeypatch, site, azure, **settings)
                continue
        result = push(site, azure, **settings)
        azure.heal()
        if not result.errors:
            limit = settings["chunk_characters"]
            wanted = [each for page in site.live_pages() for each in chunks_of(page, site.name, limit)]
            held = azure.documents()
            assert {key: each["text"] for key, each in held.items()} == {
                each.id: each.text for each in wanted
            }
            assert all(("vector" in each) == settings["vectors"] for each in held.values())
            assert push(site, azure, **settings) == SyncResult()
    assert not push(site, azure).errors
    assert azure.urls() == {page.url for page in site.live_pages() if page.markdown}
