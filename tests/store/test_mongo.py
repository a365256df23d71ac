"""What only a store on a server meets."""

import itertools

import pymongo
import pytest
from pymongo.errors import AutoReconnect

from sitecrawl.errors import StoreError
from sitecrawl.store import Listing, Page, RunRecord, SiteLock, SiteStore, is_busy, mongo, open_store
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
            with pymongo.MongoClient(uri("owner:a@")) as client:
                client.sitecrawl.pages.drop_indexes()  # which this user cannot make again
            assert list(site.pages.scan()) == [Page("a")]
            assert (is_busy(site), store.sites(RunRecord), site.listings.tally("reason")) == (False, [], {})
            with pytest.raises(StoreError, match="not authorized"):
                site.pages.put([Page("b")])


def test_indexes_that_an_import_left_out_are_made_again(mongodb_uri):
    with open_store(mongodb_uri) as store:
        site, listings = SiteStore(store, "example.com"), store.database.listings
        site.listings.put([Listing("b", 1), Listing("a", 2)])
        indexes = listings.index_information()
        listings.drop_indexes()
        assert [each.url for each in site.listings.scan(order="position")] == ["b", "a"]
        assert listings.index_information() == indexes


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


@pytest.mark.parametrize("preference", ["secondaryPreferred", "secondary&maxStalenessSeconds=90"])
def test_a_lagging_secondary_is_never_read(lagging_replica_set, preference):
    uri = f"{lagging_replica_set}&readPreference={preference}"
    with open_store(uri) as store:
        site = SiteStore(store, preference)
        with SiteLock(site):
            site.pages.put([Page("a")])
            assert (list(site.pages.scan()), site.pages.count()) == ([Page("a")], 1)
            assert (site.pages.tally("url"), preference in store.sites(Page)) == ({"a": 1}, True)
    with pymongo.MongoClient(f"{lagging_replica_set}&readPreference=secondary") as client:
        assert client.sitecrawl.pages.count_documents({}) == 0


@pytest.fixture(scope="module")
def lagging_replica_set(tmp_path_factory):
    def member():
        return services.mongod(tmp_path_factory.mktemp("member"), "--replSet", "set")

    with member() as first, member() as second:
        hosts = [f"127.0.0.1:{server.port}" for server in (first, second)]
        members = [{"_id": 0, "host": hosts[0]}, {"_id": 1, "host": hosts[1], "priority": 0, "votes": 0}]
        quickly = {"electionTimeoutMillis": 1000}
        with (
            pymongo.MongoClient(hosts[0], directConnection=True) as primary,
            pymongo.MongoClient(hosts[1], directConnection=True) as secondary,
        ):
            primary.admin.command("replSetInitiate", {"_id": "set", "members": members, "settings": quickly})
            services.wait_until(
                lambda: primary.admin.command("hello")["isWritablePrimary"], "the primary", 120
            )
            services.wait_until(lambda: secondary.admin.command("hello")["secondary"], "the secondary", 120)
            secondary.admin.command("fsync", lock=True)  # it answers reads, but applies no more writes
        yield f"mongodb://{','.join(hosts)}/sitecrawl?replicaSet=set"
