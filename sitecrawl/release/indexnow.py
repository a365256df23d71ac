"""Tells IndexNow of the URLs that have come, changed or gone. The store keeps what it has acknowledged."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from typing import ClassVar, NamedTuple
from urllib.request import Request

from sitecrawl import urls
from sitecrawl.errors import FetchError, ReleaseError, UsageError
from sitecrawl.fetch.direct import send
from sitecrawl.release.archive import Archive
from sitecrawl.release.entries import Addresses
from sitecrawl.release.guard import locs_of
from sitecrawl.release.settings import load_settings
from sitecrawl.store import Range, SiteStore, batched
from sitecrawl.store.records import IN_THE_SITEMAP
from sitecrawl.text import decode

MAX_URLS = 10_000  # in one request; the protocol's limit
TIMEOUT_SECONDS = 30
PAUSES = (1, 4)  # seconds between the attempts
MAX_RETRY_AFTER = 60  # if asked to wait longer, we leave the rest to the next command
MEANINGS = {
    400: "a malformed request",
    403: "the key is not valid",
    422: "the URLs do not fit the key",
    429: "too many requests",
}


@dataclass(slots=True)
class Announcement:
    """A URL as the endpoint last heard of it."""

    TABLE: ClassVar[str] = "announcements"

    key: str  # the environment, a space, and the URL
    stamp: str = ""  # differs when the page has changed


@dataclass
class Announced:
    sent: int = 0
    left: int = 0  # for the next command
    errors: list[str] = field(default_factory=list)


class Change(NamedTuple):
    host: str
    loc: str
    stamp: str | None  # None if the URL has gone


def announce(site: SiteStore, env: str, user_agent: str) -> Announced:
    """The caller holds the site's lock."""
    settings, table, result = load_settings(site), site.table(Announcement), Announced()
    if not (index_now := settings.publication.seo.index_now):
        raise UsageError(
            f"{site.name} has no IndexNow key: give its site file spec.seo.indexNow.key, and crawl"
        )
    if f"{index_now.key}.txt" not in Archive(site).active(env).files:
        raise ReleaseError(f"the release in {env} lacks the key's file: crawl or promote, and deploy that")
    addresses = Addresses.of(site, settings)
    base = urls.normalize(addresses.base).rstrip("/")
    for host, changes in groupby(_changes(site, env, addresses), lambda change: change.host):
        for batch in batched(changes, MAX_URLS):
            locs = [change.loc for change in batch]
            root = base if host == urls.host(base) else urls.origin(urls.normalize(locs[-1]))
            key_url = f"{root}/{index_now.key}.txt"
            body = {"host": host, "key": index_now.key, "keyLocation": key_url, "urlList": locs}
            try:
                _check_key(key_url, index_now.key, user_agent)
                _request(index_now.endpoint, user_agent, json.dumps(body).encode())
            except ReleaseError as error:
                result.errors.append(str(error))
                result.left += len(batch) + sum(1 for _ in changes)  # with the host's other batches
                break
            table.put([Announcement(f"{env} {loc}", stamp) for _, loc, stamp in batch if stamp is not None])
            for gone in batched(f"{env} {loc}" for _, loc, stamp in batch if stamp is None):
                table.delete(key=gone)
            result.sent += len(batch)
    return result


def _changes(site: SiteStore, env: str, addresses: Addresses) -> Iterator[Change]:
    """By host, what the endpoint has yet to hear of."""
    archive = Archive(site)
    locs = ((_host_of(loc), loc) for loc in locs_of(archive, archive.active(env)))
    pages = site.pages.scan(["changed_at", "fingerprint"], state=IN_THE_SITEMAP)
    stamps = ((f"{page.changed_at} {page.fingerprint}", addresses.public(page.url)) for page in pages)
    announced = site.table(Announcement).scan(key=Range(f"{env} ", f"{env}!"))
    heard = ((each.key.partition(" ")[2], each.stamp) for each in announced)
    with closing(sqlite3.connect("")) as db:  # on disk, to keep memory flat
        db.execute("CREATE TABLE urls (host, loc PRIMARY KEY, stamp, heard)")
        db.executemany("INSERT OR IGNORE INTO urls VALUES (?, ?, '', NULL)", locs)
        db.executemany("UPDATE urls SET stamp = ? WHERE loc = ?", stamps)
        db.executemany(
            "INSERT INTO urls VALUES (?, ?, NULL, ?) ON CONFLICT (loc) DO UPDATE SET heard = excluded.heard",
            ((_host_of(loc), loc, stamp) for loc, stamp in heard),
        )
        # A host that the release has left no longer serves our key, so nothing can be said of its URLs.
        query = (
            "SELECT host, loc, stamp FROM urls WHERE stamp IS NOT heard AND (host = ? OR host IN "
            "(SELECT host FROM urls WHERE stamp IS NOT NULL)) ORDER BY host, loc"
        )
        yield from map(Change._make, db.execute(query, [urls.host(addresses.public_origin)]))


def _host_of(loc: str) -> str:
    """A declared URL is listed as written, and so may not be normal, or even valid."""
    return urls.host(urls.normal_or_empty(loc) or loc)


def _check_key(url: str, key: str, user_agent: str) -> None:
    """The endpoint answers 202 before it looks for the key, and would then drop the URLs in silence."""
    try:
        is_served = decode(_request(url, user_agent)).strip() == key
    except ReleaseError as error:
        raise ReleaseError(f"the key is not served, so deploy the release first: {error}") from None
    if not is_served:
        raise ReleaseError(f"the key is not served, so deploy the release first: {url} holds something else")


def _request(url: str, user_agent: str, body: bytes | None = None) -> bytes:
    request = Request(urls.normalize(url), body, {"User-Agent": user_agent})
    if body:
        request.add_header("Content-Type", "application/json; charset=utf-8")
    try:
        return send(request, TIMEOUT_SECONDS, PAUSES, MAX_RETRY_AFTER)
    except FetchError as error:
        meaning = f" ({MEANINGS[error.http_status]})" if body and error.http_status in MEANINGS else ""
        raise ReleaseError(f"{request.full_url.partition('?')[0]}: {error}{meaning}") from None
