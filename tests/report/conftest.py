import pytest

from sitecrawl.store import SiteStore, open_store
from tests.report.browsing import browser  # noqa: F401 (a fixture)
from tests.report.filled import Filled


@pytest.fixture
def filled(site):
    """On each kind of store."""
    return Filled(site)


@pytest.fixture
def local(tmp_path):
    """On the SQLite store of the output folder tmp_path."""
    with open_store(str(tmp_path / "sitecrawl.db")) as store:
        yield Filled(SiteStore(store, "example.com"))
