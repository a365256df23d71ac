"""Limits, errors, credentials and queries: the real SDK against the stand-in."""

import time
from types import SimpleNamespace

import pytest
from azure.core.credentials import AccessToken
from azure.core.exceptions import ClientAuthenticationError

from sitecrawl.config import Options
from sitecrawl.errors import SearchError
from sitecrawl.search import SyncResult, calls, sync, sync_after_run
from sitecrawl.search.calls import BACKOFF
from sitecrawl.search.chunking import hash_of
from sitecrawl.search.remote import syncing
from sitecrawl.search.remote.azure import FIELDS
from sitecrawl.search.remote.ledger import LedgerEntry
from sitecrawl.store import SiteStore
from tests.search.fake_azure import MAX_BYTES, TOKEN, FakeAzure
from tests.search.pages import finish_run, push, put, remove, search, sections, url


@pytest.fixture
def site(local_site):
    put(local_site, "a", sections("ant", "bee"))
    return local_site


@pytest.fixture
def pauses(monkeypatch):
    seconds = []
    monkeypatch.setattr(calls, "BACKOFF", BACKOFF)
    monkeypatch.setattr(calls, "time", SimpleNamespace(sleep=seconds.append, monotonic=time.monotonic))
    monkeypatch.setattr("sitecrawl.dates.time", SimpleNamespace(time=lambda: 0))
    return seconds


def test_batches_are_limited_by_count(site, azure):
    put(site, "a", sections(*range(1100)))
    assert push(site, azure) == SyncResult(written=1100)
    assert [count for count, _ in azure.batches] == [1000, 100]


def test_batches_are_limited_by_bytes(site, azure):
    put(site, "a", "я" * 1_800_000)
    assert push(site, azure, chunk_characters=30_000) == SyncResult(written=60)
    assert azure.requests.count("write") == len(azure.batches) > 1
    assert sum(size for _, size in azure.batches) > MAX_BYTES


def test_an_enormous_page_is_cut_short_with_a_warning(site, azure, monkeypatch, caplog):
    monkeypatch.setattr(syncing, "MAX_CHUNKS_PER_PAGE", 1)
    assert push(site, azure) == SyncResult(written=1)
    assert url("a") in caplog.text


@pytest.mark.parametrize(("most", "is_cut"), [(2, True), (3, False)])
def test_a_listing_that_azure_cuts_short_is_warned_of(site, azure, monkeypatch, caplog, most, is_cut):
    push(site, azure)
    monkeypatch.setattr("sitecrawl.search.remote.azure.MAX_RESULTS", most)
    sync(site, Options(**azure.options()), rebuild=True)
    assert (f"lists only {most} chunks of example.com" in caplog.text) == is_cut


@pytest.mark.parametrize("status", [429, 503])
def test_overload_is_met_with_growing_pauses(site, azure, pauses, status):
    azure.fail_requests(status, times=3, retry_after=None)
    assert push(site, azure) == SyncResult(written=2)
    assert 0.5 <= pauses[0] <= 1 <= pauses[1] <= 2 <= pauses[2] <= 4


@pytest.mark.parametrize(("header", "seconds"), [(7, 7), (86400, 60), ("Thu, 01 Jan 1970 00:00:09 GMT", 9)])
def test_retry_after_is_obeyed_within_reason(site, azure, pauses, header, seconds):
    azure.fail_requests(429, retry_after=header)
    push(site, azure)
    assert pauses == [seconds]


@pytest.mark.parametrize("status", [409, 422, 503])
def test_only_the_failed_item_is_sent_again(site, azure, status):
    azure.fail_items(status, times=1)
    assert push(site, azure) == SyncResult(written=2)
    assert [count for count, _ in azure.batches] == [2, 1]


def test_a_lasting_outage_ends_the_sync_and_counts_all_that_is_lacking(site, azure):
    put(site, "b", sections(*range(1500)))
    azure.fail_requests(429, times=None)
    result = push(site, azure)
    assert (result.written, result.failed, len(result.errors)) == (0, 1502, 1)
    assert azure.requests.count("write") == calls.ATTEMPTS


def test_a_service_that_turns_every_item_away_gets_no_further_batch(site, azure):
    put(site, "a", sections(*range(1500)))
    azure.fail_items(503)
    result = push(site, azure)
    assert (result.written, result.failed, len(result.errors)) == (0, 1500, 1)
    assert azure.requests.count("write") == calls.ATTEMPTS


def test_errors_are_capped(site, azure):
    for number in range(30):
        put(site, f"p{number}", "Text.")
    azure.fail_items(400)
    result = push(site, azure)
    assert (result.failed, len(result.errors)) == (32, 20)


def test_an_unreachable_service_is_reported(site):
    with FakeAzure() as stopped:
        pass
    result = push(site, stopped)
    assert result.failed == 2
    assert "cannot be reached" in result.errors[0]


@pytest.mark.parametrize("kind", ["read", "define", "write", "embed"])
def test_an_answer_that_acknowledges_nothing_is_a_failure(site, azure, kind):
    azure.fail_requests(200, on=kind)
    result = push(site, azure, vectors=True)
    assert result.failed == 2
    assert result.errors


@pytest.mark.parametrize(("option", "status"), [("azure_search_key", "403"), ("embeddings_key", "401")])
def test_a_wrong_key_is_reported_but_not_shown(site, azure, option, status):
    result = push(site, azure, vectors=True, **{option: "wrong-secret"})
    assert result.failed == 2
    assert status in result.errors[0]
    assert "wrong-secret" not in result.errors[0]


def test_missing_fields_are_added_and_other_fields_kept(site, azure):
    azure.define({"name": "sitecrawl", "fields": [FIELDS[0], {"name": "rank", "type": "Edm.Int32"}]})
    assert push(site, azure, vectors=True) == SyncResult(written=2)
    assert {"rank", "text", "vector"} <= set(azure.indexes["sitecrawl"].fields)


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ([FIELDS[0] | {"name": "key"}], "id must be the key"),
        ([FIELDS[0], {"name": "tags", "type": "Edm.String"}], "tags is Edm.String"),
        ([FIELDS[0], FIELDS[1] | {"filterable": False}], "site must be filterable"),
    ],
)
def test_an_index_that_does_not_fit_is_left_alone(site, azure, fields, fault):
    azure.define({"name": "sitecrawl", "fields": fields})
    assert fault in push(site, azure).errors[0]
    assert azure.requests == ["read"]


def test_a_definition_changed_meanwhile_is_read_again(site, azure):
    azure.fail_requests(412, on="define")
    assert push(site, azure) == SyncResult(written=2)


def test_another_model_means_new_vectors_of_the_same_size(site, azure):
    push(site, azure, vectors=True)
    assert push(site, azure, vectors=True, embeddings_model="large") == SyncResult(written=2)
    assert len(azure.embedded) == 2
    azure.dimensions = 16
    assert "has 8 dimensions, and the model gives 16" in push(site, azure, vectors=True).errors[0]


def test_a_text_that_the_model_refuses_holds_back_no_other(site, azure):
    put(site, "long", "word " * 100)
    azure.longest_input = 100
    result = push(site, azure, vectors=True)
    assert (result.written, result.failed) == (2, 1)
    assert result.errors[0].startswith(url("long"))


def test_deletions_go_through_while_embeddings_fail(site, azure):
    push(site, azure, vectors=True)
    remove(site, "a")
    put(site, "b", sections(*range(100)))
    result = push(site, azure, vectors=True, embeddings_model="unknown")
    assert (result.deleted, result.failed) == (2, 100)
    assert azure.requests.count("embed") == 2


def test_a_bare_sync_keeps_the_last_runs_index_and_vectors(site, azure):
    crawled = Options(**azure.options(vectors=True), azure_search_index="docs", chunk_characters=500)
    sync_after_run(site, crawled)
    finish_run(site, **crawled.saved())
    assert sync(site, Options(**azure.options())) == SyncResult()


def test_with_embeddings_a_query_is_hybrid(site, azure):
    push(site, azure, vectors=True)
    assert len(search(site, Options(**azure.options(vectors=True)), "insects")) == 2
    assert azure.embedded[-1] == "insects"


def test_a_full_service_gets_every_deletion_before_any_upload(site, azure):
    put(site, "z", sections(*"wxyz"))
    push(site, azure)
    azure.capacity = 2
    put(site, "b", sections(*range(1001)))  # more than a batch, and before the page that shrinks
    put(site, "z", sections("w"))
    result = push(site, azure)
    assert (result.written, result.deleted, result.failed) == (0, 3, 1001)
    assert "429: Storage quota" in result.errors[0]


def test_deletions_make_room_for_the_uploads_of_the_same_sync(site, azure):
    azure.capacity = 2
    push(site, azure)
    put(site, "a", sections("cat", "dog"))
    assert push(site, azure) == SyncResult(written=2, deleted=2)


def test_a_sync_renews_an_index_and_a_ledger_of_the_first_release(site, azure):
    """Both as that release wrote them: eight fields, ids of its own, and a note with the index's ETag."""
    _, definition = azure.define({"name": "sitecrawl", "fields": FIELDS[:8]})
    old = {"id": "old", "site": site.name, "url": url("a"), "title": "", "headings": [], "text": "A bee."}
    azure.indexes["sitecrawl"].documents["old"] = old | {"tags": [], "metadata": "{}"}
    address = f"{azure.endpoint}/sitecrawl"
    site.set_note(f"search {address}", [2, definition["@odata.etag"]])
    entry = LedgerEntry(f"{hash_of(address)[:12]} {url('a')}", 2, "settings digest", {"old": "digest"})
    site.table(LedgerEntry).put([entry])
    options = Options(**azure.options())

    with pytest.raises(SearchError, match="run sitecrawl sync"):
        search(site, options, "bee wasp")
    with pytest.raises(SearchError, match="run sitecrawl sync"):
        search(site, options, "bee", under="/a")
    push(SiteStore(site.store, "another"), azure)  # adds the newer fields
    with pytest.raises(SearchError, match="run sitecrawl sync"):
        search(site, options, "bee wasp")

    assert push(site, azure) == SyncResult(written=2, deleted=1)
    assert [hit.headings for hit in search(site, options, "bees", under="/a")] == [["About bee"]]


@pytest.fixture
def secure_azure(private_authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", private_authority.file)
    with FakeAzure(private_authority.tls) as server:
        yield server


def test_without_a_key_an_entra_token_is_sent(site, secure_azure, monkeypatch):
    class Credential:
        """Stands in for the real chain, which would ask the machine's metadata service."""

        signed_in = False

        def __init__(self, **_):
            pass

        def get_token(self, *scopes, **_):
            assert scopes == ("https://search.azure.com/.default",)
            if not self.signed_in:
                raise ClientAuthenticationError("no account was found")
            return AccessToken(TOKEN, 2**40)

        def close(self):
            pass

    monkeypatch.setattr("azure.identity.DefaultAzureCredential", Credential)
    assert "no account was found" in push(site, secure_azure, azure_search_key=None).errors[0]
    Credential.signed_in = True
    secure_azure.takes_roles = False
    assert "enable role-based access" in push(site, secure_azure, azure_search_key=None).errors[0]
    secure_azure.takes_roles = True
    assert push(site, secure_azure, azure_search_key=None) == SyncResult(written=2)
