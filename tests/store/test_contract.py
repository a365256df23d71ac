"""One suite for both back ends."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pymongo
import pytest

from sitecrawl.errors import StoreError, UsageError
from sitecrawl.store import Listing, Not, Page, Range, RunRecord, SiteStore, contract, open_store
from tests.services import free_port


def urls(records):
    return [record.url for record in records]


def test_a_record_comes_back_as_it_went_in(site):
    page = Page(
        "https://example.com/'; DROP TABLE pages",
        stale=True,
        tags=["$where", "é"],
        metadata={"$ref": {"a.b": 2**70}, "nul\0": "\ud800"},
        hreflang=[["de", "https://example.com/de"]],
        markdown="# 見出し\n",
    )
    site.pages.put([page])
    assert site.pages.get(page.url) == page
    assert site.pages.get("https://example.com/other") is None


def test_put_replaces_and_add_does_not(site):
    assert site.pages.add([Page("a", title="first"), Page("a", title="second"), Page("b")]) == 2
    assert site.pages.add([Page("a", title="third")]) == 0
    assert site.pages.get("a").title == "first"
    site.pages.put([Page("a", title="fourth")])
    assert [page.title for page in site.pages.scan()] == ["fourth", ""]


def test_empty_batches_do_nothing(site):
    site.pages.put([])
    site.pages.patch({})
    assert site.pages.add([]) == 0
    assert site.pages.get_many([]) == {}


def test_patch_sets_only_the_named_columns(site):
    site.pages.put([Page("a", title="A"), Page("b", title="B")])
    site.pages.patch({"a": {"run": 2, "aliases": ["x"]}, "b": {"stale": True}, "missing": {"run": 3}})
    assert list(site.pages.scan()) == [
        Page("a", run=2, aliases=["x"], title="A"),
        Page("b", stale=True, title="B"),
    ]


def test_conditions(site):
    site.pages.put([Page(url, run=run) for run, url in enumerate("abcde")])
    assert urls(site.pages.scan(run=2)) == ["c"]
    assert urls(site.pages.scan(run=[1, 3], batch_size=1)) == ["b", "d"]
    assert urls(site.pages.scan(url=["a", "e"], batch_size=1)) == ["a", "e"]
    assert urls(site.pages.scan(url=Range("a", "d"), batch_size=2)) == ["b", "c", "d"]
    assert site.pages.count(run=Not(0)) == 4
    assert site.pages.update({"state": "live"}, run=Range(above=2)) == 2
    assert site.pages.tally("state") == {"live": 2, "out": 3}
    site.pages.delete(state="out")
    assert urls(site.pages.scan()) == ["d", "e"]


def test_scan_orders_by_an_index_and_survives_writes(site):
    site.listings.put([Listing(f"u{n}", position=f"{1999 - n:04}") for n in range(1200)])
    seen = []
    for listing in site.listings.scan(["url"], order="position", reason=""):
        seen.append(listing.url)
        if len(seen) % 400 == 0:
            site.listings.update({"reason": "stored"}, url=seen[-400:])
    assert seen == [f"u{n}" for n in reversed(range(1200))]


def test_a_batch_of_large_rows_ends_early(site, monkeypatch):
    monkeypatch.setattr(contract, "BATCH_BYTES", 25_000)
    site.pages.put([Page(f"{n:02}", markdown="x" * 10_000 * (n < 9)) for n in range(50)])
    batches = list(site.pages.batches(batch_size=20))
    assert [len(batch) for batch in batches] == [3, 3, 3, 3, 6, 12, 20]
    assert [page for batch in batches for page in batch] == list(site.pages.scan())
    assert [len(batch) for batch in site.pages.batches(["title"])] == [50]
    assert len(site.pages.get_many(urls(site.pages.scan()))) == 50


def test_keys_sort_as_in_python(site):
    keys = ["B", "a", "a-b", "a/b", "a_b", "~", "é"]
    site.pages.put([Page(key) for key in reversed(keys)])
    assert urls(site.pages.scan()) == keys == sorted(keys)


def test_sites_share_a_store_without_seeing_each_other(store, site):
    other = SiteStore(store, "other")
    for each in (site, other):
        each.pages.put([Page("a", title=each.name)])
        each.runs.put([RunRecord(1)])
    other.pages.delete()
    assert site.pages.get("a").title == site.name
    assert store.sites(RunRecord) == ["example.com", "other"]


def test_several_connections_may_create_and_write_at_once(store_location):
    def write(number):
        with open_store(store_location) as store:
            return SiteStore(store, "shared").pages.add([Page("same"), Page(str(number))])

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write, range(4))) == 5


def test_a_newer_format_is_refused(store, store_location):
    if store_location.startswith("mongodb"):
        with pymongo.MongoClient(store_location) as client:
            client.get_default_database().format.update_one({}, {"$set": {"value": 99}})
    else:
        sqlite3.connect(store_location).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(StoreError, match=r"format 99.*upgrade sitecrawl"):
        open_store(store_location)


@pytest.mark.parametrize("where", [{"url": "\udcff"}, {"run": 2**63}], ids=["surrogate", "huge"])
def test_a_value_that_no_store_can_hold_is_a_store_error(site, where):
    with pytest.raises(StoreError):
        site.pages.count(**where)


def test_a_store_that_does_not_exist_is_not_made_by_looking_for_it(store_location):
    for _ in range(2):
        with pytest.raises(UsageError, match="there is no store at"):
            open_store(store_location, create=False)


def test_errors_name_the_store_but_not_its_password(tmp_path):
    with pytest.raises(StoreError, match=r"127\.0\.0\.1.*no server answers") as unreachable:
        open_store(f"mongodb://me:hunter2@127.0.0.1:{free_port()}/?serverSelectionTimeoutMS=50")
    with pytest.raises(UsageError, match="percent-encode") as malformed:
        open_store("mongodb://me:hunter2@x@127.0.0.1/")
    assert "hunter2" not in f"{unreachable.value} {malformed.value}"
    (tmp_path / "notes.txt").write_text("not a database, " * 20)
    with pytest.raises(StoreError, match=r"notes\.txt: file is not a database"):
        open_store(str(tmp_path / "notes.txt"))
