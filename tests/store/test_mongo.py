"""What only a store on a server meets."""

import itertools

import pymongo
import pytest
from pymongo.errors import AutoReconnect

from sitecrawl.errors import StoreError
from sitecrawl.store import Page, RunRecord, SiteStore, is_busy, mongo, open_store
from tests import services


def test_a_user_who_may_only_read_can_read(tmp_path):
    with services.mongod(tmp_path, "--auth") as server:
        uri = f"mongodb://{{}}127.0.0.1:{server.port}/sitecrawl?authSource=admin".format
        with pymongo.MongoClient(uri("")) as client:
            client.admin.command("createUser", "owner", pwd="a", roles=["root"])
        with pymongo.MongoClient(uri("owner:a@")) as client:
            client.admin.command("createUser", "reader", pwd="b", roles=[{"role": "read", "db": "sitecrawl"}])
        with open_store(uri("owner:a@")) as store:
            SiteStore(store, "example.com").pages.put([Page("a")])

        with open_store(uri("reader:b@"), create=False) as store:
            site = SiteStore(store, "example.com")
            assert list(site.pages.scan()) == [Page("a")]
            assert (is_busy(site), store.sites(RunRecord), site.listings.tally("reason")) == (False, [], {})
            with pytest.raises(StoreError, match="not authorized"):
                site.pages.put([Page("b")])


def test_an_oversized_record_is_a_store_error(mongodb_uri):
    with open_store(mongodb_uri) as store, pytest.raises(StoreError, match="large"):
        SiteStore(store, "example.com").pages.put([Page("a", markdown="x" * 17_000_000)])


def test_an_at_sign_in_an_option_is_not_taken_for_the_end_of_a_password(mongodb_uri):
    with open_store(f"{mongodb_uri}?appName=me@hunter2") as store:
        assert store.location == mongodb_uri


def test_one_outage_does_not_end_the_waiting_for_later_restarts(mongodb_uri, monkeypatch):
    def recover_after(failures):
        def operation():
            if next(remaining, None):
                raise AutoReconnect
            return "done"

        remaining = iter(failures)
        return operation

    monkeypatch.setattr(mongo, "RESTART_SECONDS", 1)
    with open_store(mongodb_uri) as store:
        with pytest.raises(StoreError):
            store.call(recover_after(itertools.repeat("failure")))
        store.sites(RunRecord)
        assert store.call(recover_after(["failure"])) == "done"
