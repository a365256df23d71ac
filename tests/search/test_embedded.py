import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sitecrawl.errors import SearchError, StoreError, UsageError
from sitecrawl.search import SyncResult, changes, embedded, sync
from sitecrawl.search.embedded import keywords
from sitecrawl.store import RunRecord, SiteStore, open_store
from tests.search.pages import finish_run, put, remove, search, sections, url

PAGES = {
    "gather": "Call `asyncio.gather()` to run tasks together. See `__init__` and max_pages.",
    "apart": "The asyncio module lets you gather results.",
    "japanese": "今日の東京は晴れです。Pythonでﾃﾞｰﾀを読む。",
    "kyoto": "京都の東には山がある。",
    "korean": "서울에서 만나요.",
    "thai": "วันนี้อากาศดีมาก",
    "hindi": "यह एक किताब है",
    "french": "Le CAFÉ de la Straße, en Sil\xadben.",
    "accents": "Łódź, Søren, Đà Nẵng, καφές, ёлка, мой, שָׁלוֹם",
    "code": "```\nbase**power + routes[name](/home)\n```",
    "cpp": "Templates in C++.",
    "csharp": "Generics in C#.",
    "link": "Read [the manual](https://example.com/hidden-target). ⚠️Warning",
    "cancel": "Cancelling a task raises an error.",
}


def found(site, options, query, **filters):
    return [hit.url.removeprefix(url("")) for hit in search(site, options, query, **filters)]


@pytest.fixture
def filled(local_site):
    for name, markdown in PAGES.items():
        put(local_site, name, markdown)
    finish_run(local_site)
    return local_site


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("asyncio.gather", ["gather"]),
        ("asyncio.gather()", ["gather"]),
        ("asyncio gather", ["gather", "apart"]),
        ('"gather results"', ["apart"]),
        ('"results gather"', []),
        ("__init__ max_pages", ["gather"]),
        ("東京", ["japanese"]),
        ("山", ["kyoto"]),
        ("python データ", ["japanese"]),
        ("東京は晴れですか", ["japanese"]),
        ("서울", ["korean"]),
        ("อากาศ", ["thai"]),
        ("किताब", ["hindi"]),
        ("कुतुब", []),
        ("cafe strasse silben", ["french"]),
        *((word, ["accents"]) for word in ["lodz soren", '"da nang"', "ΚΑΦΕΣ", "елка", "שלום"]),
        ("мои", []),
        ("power routes", ["code"]),
        ("c++", ["cpp"]),
        ("C#", ["csharp"]),
        ("manual warning", ["link"]),
        ("hidden", []),
        ("How do I cancel a task?", ["cancel", "gather"]),
        ("task zebra", ["cancel", "gather"]),
        ("task NOT error", ["cancel", "gather"]),
        ('task "raises an error"', ["cancel"]),
        ('task "zebra"', []),
        ("max_results", []),
        ("How big is max_results in zebra?", ["apart", "gather"]),
        ("text:asyncio", []),
        ("*", []),
    ],
)
def test_what_a_query_finds(filled, options, query, names):
    assert found(filled, options, query) == names


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=150)
@given(st.lists(st.text(max_size=5) | st.sampled_from([*"\"'()*^:-+ \0\ud800＂", " NEAR", " OR ", "task"])))
def test_any_query_is_safe(filled, options, parts):
    sync(filled, options)
    before = (options.site_folder / "search.db").stat().st_mtime_ns
    assert set(found(filled, options, "".join(parts))) <= set(PAGES)
    assert (options.site_folder / "search.db").stat().st_mtime_ns == before  # an error would rebuild it


def test_limits(filled, options):
    assert found(filled, options, " ".join(f"w{number}" for number in range(1500))) == []
    assert found(filled, options, "".join(map(chr, range(0x4E00, 0x6E00)))) == []
    with pytest.raises(UsageError, match="10,000 characters"):
        search(filled, options, "a" * 10_001)
    with pytest.raises(UsageError, match="limit"):
        search(filled, options, "a", limit=0)


def test_a_hit_carries_the_page_and_shows_the_match(site, options):
    filler = "Nothing to see here. " * 30
    content = {"title": "Guide", "tags": ["docs"], "metadata": {"n": 1}, "document_id_prefix": "web"}
    put(site, "a", f"# Top\n\nIntro.\n\n## Sub\n\n{filler}The **cafés** opened. {filler}", **content)
    (hit,) = search(site, options, "cafe")
    assert (hit.url, hit.title, hit.headings) == (url("a"), "Guide", ["Top", "Sub"])
    assert (hit.id[:3], hit.tags, hit.metadata) == ("web", ["docs"], {"n": 1})
    assert "The cafés opened." in hit.snippet
    assert len(hit.snippet) <= 202
    assert hit.score > 0


def test_a_snippet_shows_code_as_it_is(filled, options):
    assert search(filled, options, "base")[0].snippet == "base**power + routes[name](/home)"


def test_titles_and_headings_outrank_text(filled, options):
    put(filled, "body", "One walrus among other words.")
    put(filled, "heading", "# Walrus\n\nAmong other words.")
    put(filled, "title", "", title="Walrus")
    finish_run(filled)
    assert found(filled, options, "walrus")[2:] == ["body"]


def test_an_identifier_finds_its_definition_then_its_uses_then_its_words(filled, options):
    put(filled, "definition", "**lru\\_cache(size)**\n\nWraps a function, and keeps its latest results.")
    put(filled, "use", "You may try `lru_cache` here.")
    put(filled, "words", "An LRU cache.")
    finish_run(filled)
    assert found(filled, options, "lru_cache") == ["definition", "use", "words"]


def test_a_name_finds_its_entry_before_a_page_that_is_full_of_it(filled, options):
    entry = {"anchors": [[2, "x", "tide.Port.depth"]]}
    put(filled, "entry", "# Reference\n\n**depth()**\n\n" + "It gives the metres of water. " * 40, **entry)
    put(filled, "guide", sections(*[f"Port.depth, part {n}" for n in range(9)]), title="Port depth")
    finish_run(filled)
    for query in ("Port.depth", "port.depth()", "`tide.Port.depth`"):
        assert found(filled, options, query)[0] == "entry"


def test_a_page_about_the_subject_beats_a_passing_mention(filled, options):
    put(filled, "mention", "# Part\n\nUpload it in some way.\n\n" + sections("ant", "bee", "cat"))
    put(filled, "topic", "\n\n".join(f"# Part {n}\n\nUpload it in some way." for n in range(4)))
    finish_run(filled)
    assert found(filled, options, "upload")[0] == "topic"


def test_no_page_fills_the_list(filled, options):
    put(filled, "big", sections(*[f"walrus {n}" for n in range(400)]))
    for number in range(4):
        put(filled, f"small{number}", "A long text that names a walrus in passing, and not again.")
    finish_run(filled)
    hits = search(filled, options, "walrus")
    assert [hit.url == url("big") for hit in hits] == [True] * 2 + [False] * 4 + [True] * 4
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_the_best_of_very_many_matches_are_found(local_site, options, monkeypatch):
    for number in range(400):
        put(local_site, f"p{number}", f"Some {'seal' if number % 2 else 'ice'} here.", tags=[str(number)])
    put(local_site, "both", "A walrus on ice.")
    put(local_site, "rare", "A walrus by itself.")
    put(local_site, "heading", "# Ice")
    put(local_site, "other", "Nothing here.")
    queries = [("walrus seal", []), ("walrus ice", []), ("ice", []), ("walrus seal ice", ["2"])]
    scoring_all = [found(local_site, options, query, tags=tags) for query, tags in queries]
    monkeypatch.setattr(keywords, "MAX_SCORED_CHUNKS", 202)
    assert [found(local_site, options, query, tags=tags) for query, tags in queries] == scoring_all
    assert [names[0] for names in scoring_all] == ["both", "both", "heading", "p2"]


def test_a_description_finds_its_page_until_it_changes(local_site, options):
    for description, expected in [("About a walrus.", ["a"]), ("About seals.", [])]:
        put(local_site, "a", sections("tusks", "ice"), description=description)
        assert found(local_site, options, "walrus") == expected


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        *(({"under": path}, ["docs", "docs/caf%C3%A9/a?b=/c"]) for path in ("/docs", "docs/", url("docs"))),
        ({"under": "/docs/café"}, ["docs/caf%C3%A9/a?b=/c"]),
        ({"under": "/#/guide"}, ["#/guide/a"]),
        ({"under": "/doc"}, []),
        ({"under": "/", "tags": ["New Things"]}, ["docs", "docs-old"]),
        ({"tags": ["New Things", "v2"]}, ["docs-old"]),
        ({"tags": ["New"]}, []),
    ],
)
def test_filters(local_site, options, filters, names):
    tagged = {"docs": ["New Things"], "docs-old": ["New Things", "v2"]}
    for name in ("docs", "docs-old", "docs/caf%C3%A9/a?b=/c", "#/guide/a"):
        put(local_site, name, "A walrus.", tags=tagged.get(name, []))
    assert sorted(found(local_site, options, "walrus", **filters)) == names


def test_five_chunks_become_two_and_the_rest_is_not_found(site, options):
    put(site, "a", sections("ant", "bee", "cat", "dog", "elk"))
    put(site, "b", "A fox.")
    finish_run(site)
    assert found(site, options, "cat") == ["a"]
    put(site, "a", sections("bee", "elk"))
    remove(site, "b")
    finish_run(site)
    assert sync(site, options) == SyncResult(written=2, deleted=4)  # two have moved up
    assert len(search(site, options, "text")) == 2
    assert not [word for word in ("ant", "cat", "dog", "fox") if search(site, options, word)]


def test_pages_are_found_while_a_run_is_open(site, options):
    site.runs.put([RunRecord(1)])
    for name in ("a", "b"):
        put(site, name, f"Page {name}{name}.")
        assert found(site, options, name * 2) == [name]


def test_an_unchanged_site_is_not_read_again(filled, options, monkeypatch):
    sync(filled, options)
    finish_run(filled)
    assert sync(filled, options) == SyncResult()
    monkeypatch.delattr(embedded, "outdated_pages")
    assert found(filled, options, "cafe") == ["french"]


def test_the_last_runs_chunk_size_holds_unless_another_is_given(local_site, options):
    put(local_site, "a", "A sentence. " * 40)
    finish_run(local_site, chunk_characters=200)
    assert len(search(local_site, options, "sentence")) == 3
    assert len(search(local_site, options.model_copy(update={"chunk_characters": 2000}), "sentence")) == 1


def _make_older(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE notes SET value = '2.1 14.0.0' WHERE name = 'format'")
        db.execute("DELETE FROM chunks")


def _drop_a_table(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TABLE chunks")


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:9000]),
        lambda path: path.write_bytes(path.read_bytes()[:12288].ljust(path.stat().st_size, b"\xff")),
        lambda path: [each.write_text("junk" * 500) for each in path.parent.iterdir()],
        _drop_a_table,
        _make_older,
    ],
)
def test_a_lost_or_damaged_file_is_made_again(filled, options, damage):
    sync(filled, options)
    damage(options.site_folder / "search.db")
    assert found(filled, options, "cafe") == ["french"]


def test_a_file_from_another_store_is_corrected(filled, options, tmp_path):
    sync(filled, options)
    with open_store(str(tmp_path / "other.db")) as store:
        other = SiteStore(store, filled.name)
        put(other, "new", "Another cafe.")
        finish_run(other)
        assert found(other, options, "cafe") == ["new"]


def test_an_interrupted_catch_up_carries_on(filled, options, monkeypatch):
    def failing(*arguments):
        for pages in changes.outdated_pages(*arguments):
            if url("link") in pages:
                raise StoreError("the store went away")
            yield pages

    with monkeypatch.context() as patch:
        patch.setattr(changes, "PAGES_PER_READ", 5)
        patch.setattr(embedded, "CHUNKS_PER_COMMIT", 5)
        patch.setattr(embedded, "outdated_pages", failing)
        with pytest.raises(StoreError):
            sync(filled, options)
    assert sync(filled, options) == SyncResult(written=4)


def test_searches_at_once_all_see_the_whole_site(site, options):
    for number in range(120):
        put(site, f"p{number}", sections("ant", "bee"))
    finish_run(site)
    with ThreadPoolExecutor(6) as pool:
        counts = pool.map(lambda _: len(search(site, options, "bee", limit=1000)), range(6))
    assert list(counts) == [120] * 6


def test_an_old_sqlite_is_named(filled, options, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(SearchError, match=r"needs SQLite 3\.27 or newer"):
        search(filled, options, "cafe")


def test_a_page_gains_from_the_links_to_it_while_they_last(local_site, options):
    for name in ("a", "b"):
        put(local_site, name, "A walrus.")
    put(local_site, "c", "See [this](b#top).")
    assert found(local_site, options, "walrus") == ["b", "a"]
    put(local_site, "c", "See nothing.")
    assert found(local_site, options, "walrus") == ["a", "b"]


def test_prose_counts_for_more_than_code(local_site, options):
    put(local_site, "code", "```\nwalrus ice\n```")
    put(local_site, "prose", "Walrus ice")
    assert found(local_site, options, "walrus") == ["prose", "code"]


def test_an_unusable_folder_is_named(filled, options):
    options.site_folder.write_text("in the way")
    with pytest.raises(SearchError, match="cannot use the search index at"):
        search(filled, options, "cafe")
