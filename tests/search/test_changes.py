import io
import json
import re
import sys
from contextlib import closing
from dataclasses import asdict, fields, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitecrawl import Site
from sitecrawl.cli import main
from sitecrawl.config import Options
from sitecrawl.errors import UsageError
from sitecrawl.memory import Memory
from sitecrawl.search import Hit, chunks
from sitecrawl.store import Page, RunRecord, SiteStore, State, open_store
from sitecrawl.store.records import Version, version_key
from tests.search.models import EmbeddingsServer, vector_of
from tests.search.pages import sections, url
from tests.website import ROOT, Reply, html, redirect, run, sitecrawl

OPTIONS = Options(site="example.com")
SHARED = [each.name for each in fields(Version) if hasattr(Page(""), each.name)]


def settle(site, pages, *, stale=(), **options):
    """Make these the live pages, with the records that a run leaves."""
    last = site.last_run()
    number = last.number + 1 if last else 1
    old = {page.url: page for page in site.live_pages()}
    new = {url(name): markdown for name, markdown in pages.items()}
    for address in old | new:
        was = old.get(address)
        now = replace(was) if was else Page(address, state=State.LIVE, live_since=number, changed_in=number)
        if was and was.markdown != new.get(address):
            content = {name: getattr(was, name) for name in SHARED}
            site.versions.put([Version(version_key(address, number), replaced_in=number, **content)])
            now.change, now.changed_in = "changed" if address in new else "removed", number
        now.state, now.markdown = State.LIVE if address in new else State.OUT, new.get(address, "")
        if now.stale != (address in map(url, stale)):
            now.stale, now.stale_changed_in = not now.stale, number
        site.pages.put([now])
    site.runs.put([RunRecord(number, open=False, settled=True, since=number - 1, options=options)])
    Memory(site, for_crawl=False).keep(Options(**{"chunk_characters": 2000} | options))


def applied(changes, copy=()):
    copy = dict(copy)
    for change in changes:
        if change.op == "upsert":
            copy[change.id] = change
        else:
            copy.pop(change.id, None)
    return copy


def steps(site, since, options=OPTIONS):
    return [(each.op, *each.headings) for each in chunks(site, options, since)]


names = st.sampled_from(["a", "a/b", "a!", "é"])
blocks = st.sampled_from(["# One", "# Two", "## One", "Short.", "A longer sentence. " * 15])
runs = st.tuples(
    st.dictionaries(names, st.lists(blocks, max_size=5).map("\n\n".join)),
    st.sets(names, max_size=1),
    st.sampled_from([{}, {}, {"chunk_characters": 200}]),
)


@settings(max_examples=60)
@given(st.lists(runs, min_size=2, max_size=5))
def test_any_runs_chunks_plus_since_equal_todays(tmp_path_factory, history):
    with open_store(str(tmp_path_factory.mktemp("stream") / "store.db")) as store:
        site = SiteStore(store, "example.com")
        copies = [{}]
        for pages, stale, options in history:
            settle(site, pages, stale=stale, **options)
            copies.append(applied(chunks(site, OPTIONS)))
        assert applied(chunks(site, OPTIONS, 0)) == copies[-1]
        for since in range(1, len(copies)):
            changes = list(chunks(site, OPTIONS, since))
            assert len({change.id for change in changes}) == len(changes)
            for copy in copies[since:]:  # a reader may have got further than its record says
                assert applied(changes, copy) == copies[-1]
        assert not changes


def test_real_runs_leave_the_records_that_the_stream_needs(website, crawl):
    def page(*words):
        return html(
            "Page", "</p>".join(f"<h2 id={word}>On {word}</h2><p>All about {word}." for word in words)
        )

    website.publish([f"/{name}" for name in "abcdefghijk"])
    site, copies = Site(crawl.name, out=crawl.out), []
    for edits, options in [
        ({"/a": page("ant", "bee"), "/b": page("cat")}, {}),
        ({"/a": page("bee"), "/c": Reply(status=410), "/d": Reply(status=500), "/e": page("cat")}, {}),
        ({"/a": redirect("/f"), "/c": page("back"), "/d": html("Page /d")}, {}),
        ({"/a": page("ant"), "/b": page("dog")}, {"document_id_prefix": "new", "site": crawl.name}),
    ]:
        website.routes |= edits
        crawl(expect=(0, 3), **options)
        copies.append(applied(site.chunks()))
        for since, copy in enumerate(copies, start=1):
            assert applied(site.chunks(since), copy) == copies[-1]
    assert [{each.url for each in copy.values() if each.stale} for copy in copies[1:3]] == [
        {website.url("/d")},
        set(),
    ]
    assert website.url("/a#bee") in {each.link for each in copies[0].values()}


def test_only_what_changed_is_sent(site):
    settle(site, {"a": sections("ant", "bee", "cat"), "b": sections("dog"), "c": sections("elk")})
    settle(site, {"a": sections("ant", "bug"), "b": sections("dog"), "d": sections("fox")})
    assert steps(site, 1) == [
        ("delete", "About bee"),
        ("delete", "About cat"),
        ("upsert", "About bug"),
        ("delete", "About elk"),
        ("upsert", "About fox"),
    ]


def test_a_readers_own_chunk_size_holds_for_both_ends(local_site):
    small = Options(site="example.com", chunk_characters=200)
    long = "# Long\n\n" + "A longer sentence. " * 15
    settle(local_site, {"a": long, "b": long})
    settle(local_site, {"a": long, "b": long[:150]})
    assert steps(local_site, 1, small) == [("delete", "Long"), ("upsert", "Long")]


def test_what_an_unfinished_run_adds_waits_for_its_end(local_site):
    settle(local_site, {"a": sections("ant")})
    local_site.runs.put([RunRecord(2, since=1)])
    local_site.pages.put([Page(url("b"), state=State.LIVE, live_since=2, changed_in=2, markdown="# Bee")])
    assert (steps(local_site, None), steps(local_site, 1)) == ([("upsert", "About ant")], [])
    local_site.runs.put([RunRecord(2, open=False, settled=True, since=1)])
    assert steps(local_site, 1) == [("upsert", "Bee")]


def test_a_run_whose_pages_are_not_on_record_is_refused_at_once(local_site):
    settle(local_site, {"a": sections("ant")})
    settle(local_site, {"a": sections("bee")})
    local_site.versions.delete()  # as in a store of format 1
    for since in (1, 3):
        with pytest.raises(UsageError, match="--since 0"):
            chunks(local_site, OPTIONS, since)
    assert (steps(local_site, 0), steps(local_site, 2)) == ([("upsert", "About bee")], [])


def test_the_command_prints_a_hits_keys_and_op(local_site, options, capsys):
    settle(local_site, {"a": sections("ant")})
    settle(local_site, {"a": sections("bee")})
    assert main(["chunks", "example.com", "--out", str(options.out), "--since", "1"]) == 0
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert lines == [asdict(change) for change in chunks(local_site, options, 1)]
    keys = {each.name for each in fields(Hit)} - {"score", "snippet", "site", "also_at"} | {"op"}
    assert [set(line) for line in lines] == [keys, keys]


def test_the_qdrant_example_keeps_a_collection_exact(local_site, options, tmp_path, monkeypatch):
    from qdrant_client import QdrantClient  # slow to import, so left to the worker that needs it

    script = re.search(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "search.md").read_text("utf-8"))[1]
    folder = str(tmp_path / "qdrant")
    first = {"a": sections(*map(str, range(40))), "b": sections("sea"), "c": sections("café")}
    with EmbeddingsServer() as server:
        for since, pages in enumerate([first, {"a": sections("0", "car"), "c": sections("café")}]):
            settle(local_site, pages)
            lines = run(sitecrawl("chunks", "example.com", "--out", options.out, "--since", since)).stdout
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
            monkeypatch.setattr(sys, "argv", ["feed.py", folder, server.url("/v1/embeddings"), "tiny"])
            exec(script, {})
    with closing(QdrantClient(path=folder)) as qdrant:
        held = {point.payload["id"]: point.payload for point in qdrant.scroll("docs", limit=100)[0]}
        (nearest,) = qdrant.query_points("docs", vector_of("automobile"), limit=1).points
    assert held == {change.id: asdict(change) for change in chunks(local_site, options)}
    assert (len(held), nearest.payload["headings"]) == (3, ["About car"])
