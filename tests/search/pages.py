"""Puts pages into a store as a run would, and syncs them."""

from dataclasses import astuple

from sitecrawl.config import Options
from sitecrawl.memory import Memory
from sitecrawl.search import search_sites, sync_after_run
from sitecrawl.search.chunking import hash_of
from sitecrawl.search.query import parse_query
from sitecrawl.store import Page, RunRecord, State


def url(name):
    return f"https://example.com/{name}"


def put(site, name, markdown, **content):
    page = Page(url(name), state=State.LIVE, markdown=markdown, **content)
    page.digest = hash_of(astuple(page))
    site.pages.put([page])


def remove(site, name):
    site.pages.update({"state": State.OUT}, url=url(name))


def finish_run(site, **options):
    Memory(site).keep(Options(**options))
    last = site.last_run()
    number = last.number + 1 if last else 1
    site.runs.put([RunRecord(number, open=False, finished_at=float(number), options=options)])


def push(site, azure, *, vectors=False, **options):
    azure.reset_counts()
    return sync_after_run(site, Options(**azure.options(vectors=vectors) | options))


def search(site, options, query, limit=10, **filters):
    return search_sites({site.name: site}, options, parse_query(query, **filters), limit).hits


def sections(*words):
    return "\n\n".join(f"## About {word}\n\nText on {word}." for word in words)
