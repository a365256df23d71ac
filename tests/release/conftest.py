import pytest

from sitecrawl.store import SiteStore, open_store
from tests.release.helpers import Publisher


@pytest.fixture
def local(tmp_path):
    """A publisher on SQLite, for what does not depend on the back end."""
    with open_store(":memory:") as store:
        yield Publisher(SiteStore(store, "example.com"), tmp_path / "out")


@pytest.fixture
def stored(site, tmp_path):
    """A publisher on each back end."""
    return Publisher(site, tmp_path / "out")
