import gc
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from sitecrawl.store import SiteStore, open_store
from tests import services
from tests.search.fake_azure import FakeAzure
from tests.website import Crawler, Website

# Neither a deadline nor the check for slow strategies: both would judge the machine.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, as many tests wait for a throttle or a server."""
    return (yield) + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported now stays to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def _no_options_from_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("SITECRAWL_", "OTEL_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def mongod(tmp_path_factory):
    with services.mongod(tmp_path_factory.mktemp("mongod")) as server:
        yield server


@pytest.fixture
def mongodb_uri(mongod):
    return f"mongodb://127.0.0.1:{mongod.port}/test_{uuid.uuid4().hex}"


@pytest.fixture(params=["sqlite", "mongodb"])
def store_location(request, tmp_path):
    """An empty store of each kind."""
    return str(tmp_path / "store.db") if request.param == "sqlite" else request.getfixturevalue("mongodb_uri")


@pytest.fixture
def store(store_location):
    with open_store(store_location) as opened:
        yield opened


@pytest.fixture
def site(store):
    return SiteStore(store, "example.com")


@pytest.fixture
def website():
    with Website() as server:
        yield server


@pytest.fixture
def other_website():
    with Website() as server:
        yield server


@pytest.fixture
def crawl(website, tmp_path):
    """Crawls `website` into SQLite."""
    return Crawler(website, tmp_path / "out")


@pytest.fixture
def crawl_each_store(website, tmp_path, store_location):
    return Crawler(website, tmp_path / "out", store_location)


@pytest.fixture
def azure():
    with FakeAzure() as server:
        yield server
