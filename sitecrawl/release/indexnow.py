"""Tells IndexNow of the URLs that have come, changed or gone. The store keeps what it has acknowledged."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPException
from itertools import groupby
from typing import Any, ClassVar
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from sitecrawl import urls
from sitecrawl.dates import seconds_until
from sitecrawl.errors import ReleaseError, UsageError
from sitecrawl.fetch.certificates import ssl_context
from sitecrawl.release.archive import Archive
from sitecrawl.release.entries import Addresses, crawled_origin
from sitecrawl.release.guard import locs_of
from sitecrawl.release.settings import load_settings
from sitecrawl.store import Range, SiteStore, batched
from sitecrawl.store.records import IN_THE_SITEMAP
from sitecrawl.text import decode

MAX_URLS = 10_000  # in one request
TIMEOUT_SECONDS = 30
PAUSES = (1, 4, None)  # seconds after each failed attempt
LONGEST_PAUSE = 60  # if asked to wait longer, we leave the rest to the next command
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


def announce(site: SiteStore, env: str, user_agent: str) -> Announced:
    """The caller holds the site's lock."""
    settings, table, result = load_settings(site), site.table(Announcement), Announced()
    if not (index_now := settings.publication.seo.index_now):
        raise UsageError(
            f"{site.name} has no IndexNow key: give its site file spec.seo.indexNow.key, and crawl"
        )
    if f"{index_now.key}.txt" not in Archive(site).active(env).files:
        raise ReleaseError(f"the release in {env} lacks the key's file: crawl or promote, and deploy that")
    origin = crawled_origin(site) or settings.start_origin
    base = urls.normalize(settings.base or origin).rstrip("/")
    for host, changes in groupby(
        _changes(site, env, Addresses(settings.base or origin, origin)), lambda each: each[0]
    ):
        error = key_url = ""
        for batch in batched(changes, MAX_URLS):
            locs = [loc for _, loc, _ in batch]
            try:
                if not (error or key_url):
                    is_main = host == urls.host(base)
                    key_url = (
                        f"{base if is_main else urls.origin(urls.normalize(locs[-1]))}/{index_now.key}.txt"
                    )
                    _check_key(key_url, index_now.key, user_agent)
                if not error:
                    body = {"host": host, "key": index_now.key, "keyLocation": key_url, "urlList": locs}
                    _request(index_now.endpoint, user_agent, json.dumps(body).encode())
            except ReleaseError as failure:
                result.errors.append(error := str(failure))
            if error:
                result.left += len(batch)
                continue
            table.put([Announcement(f"{env} {loc}", stamp) for _, loc, stamp in batch if stamp is not None])
            for gone in batched(f"{env} {loc}" for _, loc, stamp in batch if stamp is None):
                table.delete(key=gone)
            result.sent += len(batch)
    return result


def _changes(site: SiteStore, env: str, addresses: Addresses) -> Iterator[tuple[str, str, str | None]]:
    """By host, each URL that the endpoint has yet to hear of, with its stamp, or None if it has gone."""
    archive = Archive(site)
    locs = (
        (urls.host(urls.normal_or_empty(loc) or loc), loc) for loc in locs_of(archive, archive.active(env))
    )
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
            ((urls.host(urls.normal_or_empty(loc) or loc), loc, stamp) for loc, stamp in heard),
        )
        # A host that the release has left no longer serves our key, so nothing can be said of its URLs.
        yield from db.execute(
            "SELECT host, loc, stamp FROM urls WHERE stamp IS NOT heard AND (host = ? OR host IN "
            "(SELECT host FROM urls WHERE stamp IS NOT NULL)) ORDER BY host, loc",
            [urls.host(addresses.public_origin)],
        )


def _check_key(url: str, key: str, user_agent: str) -> None:
    """The endpoint answers 202 before it looks for the key, and would then drop the URLs in silence."""
    try:
        is_served = decode(_request(url, user_agent)).strip() == key
    except ReleaseError as error:
        raise ReleaseError(f"the key is not served, so deploy the release first: {error}") from None
    if not is_served:
        raise ReleaseError(f"the key is not served, so deploy the release first: {url} holds something else")


class _NoRedirectsOfPosts(HTTPRedirectHandler):
    """urllib would follow one with a GET, which loses the URLs but counts as a success."""

    def redirect_request(self, request: Request, *arguments: Any, **named: Any) -> Request | None:  # type: ignore[override]
        return None if request.data else super().redirect_request(request, *arguments, **named)


def _request(url: str, user_agent: str, body: bytes | None = None) -> bytes:
    """GET, or POST a body, with retries. Returns the start of the answer."""
    headers = {"User-Agent": user_agent} | (
        {"Content-Type": "application/json; charset=utf-8"} if body else {}
    )
    opener = build_opener(_NoRedirectsOfPosts, HTTPSHandler(context=ssl_context()))
    for usual_pause in PAUSES:
        pause: float | None = usual_pause
        try:
            with opener.open(Request(urls.normalize(url), body, headers), timeout=TIMEOUT_SECONDS) as answer:
                return bytes(answer.read(1000))
        except HTTPError as error:
            error.close()
            cause = f"answered {error.code}" + (
                f" ({MEANINGS[error.code]})" if body and error.code in MEANINGS else ""
            )
            if error.code < 500 and error.code != 429:
                break
            if pause and (asked := seconds_until(error.headers.get("Retry-After"))) is not None:
                pause = asked
        except (OSError, HTTPException) as error:
            cause = f"gave no answer: {getattr(error, 'reason', error)}"
        if pause is None or pause > LONGEST_PAUSE:
            break
        time.sleep(pause)
    raise ReleaseError(f"{urls.normalize(url).partition('?')[0]} {cause}")
