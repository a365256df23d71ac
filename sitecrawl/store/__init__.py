"""The single source of truth: one contract, with SQLite and MongoDB behind it."""

import warnings
from pathlib import Path

from sitecrawl.store.contract import Not, Range, Store, Table, batched, no_store_at
from sitecrawl.store.lock import SiteLock, is_busy
from sitecrawl.store.migrations import migrate
from sitecrawl.store.records import (
    Answer,
    ChangeKind,
    FileStatus,
    Handling,
    Listing,
    Page,
    RunRecord,
    SitemapFile,
    State,
    Version,
)
from sitecrawl.store.site import SiteStore

__all__ = [
    "Answer",
    "ChangeKind",
    "FileStatus",
    "Handling",
    "Listing",
    "Not",
    "Page",
    "Range",
    "RunRecord",
    "SiteLock",
    "SiteStore",
    "SitemapFile",
    "State",
    "Store",
    "Table",
    "Version",
    "batched",
    "is_busy",
    "is_mongodb",
    "may_exist",
    "open_store",
]


def is_mongodb(location: str) -> bool:
    return location.startswith(("mongodb://", "mongodb+srv://"))


def may_exist(location: str) -> bool:
    return is_mongodb(location) or Path(location).is_file()


def open_store(location: str, *, create: bool = True) -> Store:
    """Open a MongoDB URI or the path of an SQLite file, and bring it to today's format."""
    store = _connect(location, create)
    try:
        migrate(store)
    except BaseException:
        store.close()
        raise
    return store


def _connect(location: str, create: bool) -> Store:
    if is_mongodb(location):
        with warnings.catch_warnings(action="ignore"):  # the driver trips a deprecation in cryptography
            from sitecrawl.store.mongo import MongoStore

        return MongoStore(location, create=create)

    from sitecrawl.store.sqlite import SqliteStore

    if not create and not Path(location).exists():
        raise no_store_at(location)
    return SqliteStore(Path(location))
