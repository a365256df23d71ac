"""What only a store in a file meets."""

import os
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from sitecrawl.errors import StoreError
from sitecrawl.store import Page, SiteStore, is_busy, open_store, sqlite

NOBODY = 65534


@pytest.fixture
def path():
    """A store with one page. Only its owner may enter pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a #1?.db")
        add_page(path, "a")
        yield path


def add_page(path, url):
    with open_store(str(path)) as store:
        SiteStore(store, "example.com").pages.put([Page(url, markdown="text " * 10_000)])


@contextmanager
def as_a_reader(path, folder_mode=0o555):
    if not hasattr(os, "setresuid"):
        pytest.skip("needs to change the user")
    user = os.getuid()
    path.chmod(0o444)
    path.parent.chmod(folder_mode)
    os.setresuid(user or NOBODY, user or NOBODY, user)  # root may write anywhere
    try:
        yield
    finally:
        os.setresuid(user, user, user)
        path.parent.chmod(0o755)
        path.chmod(0o644)


@pytest.mark.parametrize("folder_mode", [0o555, 0o777], ids=oct)
def test_a_store_can_be_read_without_the_right_to_write(path, folder_mode):
    with as_a_reader(path, folder_mode), open_store(str(path), create=False) as store:
        site = SiteStore(store, "example.com")
        assert site.pages.get("a")
        assert not is_busy(site)  # a table that nothing has made yet
        with pytest.raises(StoreError, match="must be writable"):
            site.pages.put([Page("b")])
    assert list(path.parent.iterdir()) == [path]  # a reader's log files would lock the owner out


def test_such_a_reader_sees_what_a_crawl_has_only_logged(path):
    with open_store(str(path)) as crawling:
        SiteStore(crawling, "example.com").pages.put([Page("b")])
        with as_a_reader(path), open_store(str(path), create=False) as store:
            assert SiteStore(store, "example.com").pages.count() == 2


def test_such_a_reader_stops_when_the_file_changes_under_it(path):
    with as_a_reader(path):
        store = open_store(str(path), create=False)
    with store:
        pages = SiteStore(store, "example.com").pages
        add_page(path, "b")
        with pytest.raises(StoreError, match="changed while it was being read"):
            pages.count()


def test_another_programs_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as db:
        db.execute("CREATE TABLE pages (id)")
    before = (tmp_path / "app.db").read_bytes()
    with pytest.raises(StoreError, match="not a sitecrawl store"):
        open_store(str(tmp_path / "app.db"))
    assert (tmp_path / "app.db").read_bytes() == before


def test_large_writes_keep_the_log_small(path, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_LOG_BYTES", 500_000)
    monkeypatch.setattr(sqlite, "PRAGMAS", [*sqlite.PRAGMAS, "cache_size = -100", "wal_autocheckpoint = 100"])
    pages = [Page(str(number), markdown="x" * 100_000) for number in range(100)]
    with open_store(str(path)) as store:
        site = SiteStore(store, "example.com")
        site.pages.put(pages)
        site.pages.patch({page.url: {"state": "live"} for page in pages})
        site.pages.delete(state="live")
        assert Path(f"{path}-wal").stat().st_size < 2_000_000  # of 10 MB, written three times
