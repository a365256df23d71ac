import pytest

from sitecrawl.config import Options
from sitecrawl.search import calls
from sitecrawl.store import SiteStore, open_store


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(calls, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def options(tmp_path):
    return Options(out=tmp_path, site="example.com")


@pytest.fixture
def local_site(options):
    """For what does not depend on the back end. It lies where the commands look for it."""
    with open_store(options.store_location) as store:
        yield SiteStore(store, "example.com")
