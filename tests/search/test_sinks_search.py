"""Every sink answers a search alike."""

import pytest

from sitecrawl.search import SyncResult, sync_after_run
from sitecrawl.store import SiteStore
from tests.search.pages import put, search, sections, url

PAGES = {
    "api/gather": "# Tasks\n\n## asyncio.gather\n\nRuns awaitables side by side, and returns what they give.",
    "guide/tasks": "# Guide\n\nCall `asyncio.gather` here. To gather more, call asyncio.gather again.",
    "guide/fr/start": "Après l'installation, ouvrez le café.",
    "guide/classes": "Define brown `Shape.__init__` in C++, with [a link](https://example.com/secret).",
    "guides": "A red fox was cancelling a brown order.",
    "zoo": "The brown fox is red. The fox naps.",
    "tokyo": "東京都の天気は晴れです。",
    "hindi": "यह किताब अच्छी है।",
    "almost-hindi": "वह कातिब था।",
}


@pytest.fixture
def find(engine, local_site):
    for name, markdown in PAGES.items():
        put(local_site, name, markdown, tags=["all", *name.split("/")[:1], "it's"])
    assert not sync_after_run(local_site, engine.options()).errors

    def find(query, **filters):
        return [
            hit.url.removeprefix(url("")) for hit in search(local_site, engine.options(), query, **filters)
        ]

    return find


def test_words_are_found_however_they_are_joined_or_spelled(find):
    expected = {
        "gather": {"api/gather", "guide/tasks"},
        "__init__": {"guide/classes"},
        "installation": {"guide/fr/start"},
        "CAFE": {"guide/fr/start"},
        "cancelled orders": {"guides"},
        "C++": {"guide/classes"},
        "with": {"guide/classes"},
        "東京": {"tokyo"},
        "किताब": {"hindi"},
        "unheard": set(),
    }
    assert {query: set(find(query)) for query in expected} == expected


def test_hits_are_ranked_and_only_phrases_are_required(find):
    assert find("asyncio.gather") == ["api/gather", "guide/tasks"]
    assert find("where does the fox take naps in winter?") == ["zoo", "guides"]
    assert find("brown awaitables")[0] == "api/gather"  # the rarer word counts more
    assert find('"brown fox" cancelling') == ["zoo"]
    assert find('"fox" cancelling') == ["guides", "zoo"]
    assert find('"fox brown"') == find('"brown fox" "red fox"') == []


def test_filters(find):
    query = "gather installation fox"
    assert set(find(query, under="/guide")) == {"guide/tasks", "guide/fr/start"}
    assert find(query, under="/guide/fr/") == ["guide/fr/start"]
    assert find(query, tags=["it's", "zoo"]) == ["zoo"]
    assert find(query, tags=["api", "zoo"]) == find(query, tags=["api"], under="/guide") == []


def test_nothing_typed_is_syntax(find):
    for query in ["-naps* | (x\\", "naps' OR 1=1; --", "text:naps~2 AND NOT naps^", "%(site)s naps & !:*"]:
        assert "zoo" in find(query)
    assert find("naps", tags=["x') or true or ('"]) == find("naps", under="/%' or '1") == []
    assert "zoo" in find(" ".join(["naps", *(f"w{number}.x" for number in range(99))]), limit=1000)


def test_a_long_page_hides_no_other(engine, local_site):
    put(local_site, "long", sections(*(f"fox {number}" for number in range(200))))
    put(local_site, "short", "A fox is named once here, among a good many other words.")
    sync_after_run(local_site, engine.options())
    assert url("short") in [hit.url for hit in search(local_site, engine.options(), "fox")]


def test_a_hit_carries_its_chunk(engine, local_site):
    put(local_site, "b", sections("ant", "bee"), title="Insects", tags=["t"], metadata={"n": 1})
    sync_after_run(local_site, engine.options())
    (hit,) = search(local_site, engine.options(), "bee")
    assert engine.chunks()[hit.id].items() <= vars(hit).items()
    assert (hit.position, hit.metadata, hit.snippet) == (1, {"n": 1}, "About bee Text on bee.")


@pytest.mark.parametrize("engine", ["azure", "postgresql"], indirect=True)  # our OpenSearch has no k-NN
def test_with_embeddings_a_search_is_hybrid_and_keeps_its_filters(engine, local_site, azure):
    embeddings = {name: value for name, value in azure.options(vectors=True).items() if "embeddings" in name}
    options = engine.options(**embeddings)
    crowd = SiteStore(local_site.store, "crowd")
    put(crowd, "a", sections(*range(60)))
    put(local_site, "a", sections("ant", "bee"), tags=["t"])
    put(local_site, "b", sections("cat"))
    sync_after_run(local_site, engine.options())
    assert sync_after_run(crowd, options) == SyncResult(written=60)
    assert sync_after_run(local_site, options) == SyncResult(written=3)

    def find(query, **filters):
        return [
            hit.headings[0].removeprefix("About ") for hit in search(local_site, options, query, **filters)
        ]

    assert sorted(find("animals")) == ["ant", "bee", "cat"]
    assert find("bee animals")[0] == "bee"
    assert sorted(find("animals", tags=["t"])) == ["ant", "bee"]
    assert find("animals", under="/b") == find('animals "on cat"') == ["cat"]
    assert len(search(crowd, options, "animals", limit=100)) == 60

    azure.dimensions = 16
    (error,) = sync_after_run(local_site, engine.options(**embeddings | {"embeddings_model": "large"})).errors
    assert "does not fit" in error
    assert "the model gives 16" in error
