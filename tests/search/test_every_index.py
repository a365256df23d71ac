"""What every kind of index finds alike: names, languages, versions, fields and sites."""

import pytest

from sitecrawl import Site, Sites, UsageError
from sitecrawl.cli import main
from sitecrawl.config import Options
from sitecrawl.search import sync
from sitecrawl.store import SiteStore
from tests.search.engines import AzureEngine
from tests.search.models import write_model
from tests.search.pages import finish_run, put, search, sections, url
from tests.website import html, json_lines, redirect


@pytest.fixture(
    params=[
        None,
        "azure",
        pytest.param("opensearch", marks=pytest.mark.xdist_group("opensearch")),
        "postgresql",
    ]
)
def settings(request, tmp_path):
    """The options that name each kind of index."""
    server = request.param and request.getfixturevalue(request.param)
    engine = AzureEngine(server) if request.param == "azure" else server
    return {"out": tmp_path} | (engine.settings if engine else {})


@pytest.fixture
def hits(local_site, settings):
    def hits(query, **filters):
        options = Options(site=local_site.name, **settings)
        assert not sync(local_site, options).faults()
        return search(local_site, options, query, **filters)

    return hits


def names(hits):
    return [hit.url.removeprefix(url("")) for hit in hits]


def test_a_qualified_name_finds_the_member_of_that_class(local_site, hits):
    members = (
        "## addDays(Date, int)\n\nAdds days.\n\n## addHours(Date, int)\n\nLike addDays, addDays, addDays."
    )
    put(local_site, "DateUtils", f"# Class DateUtils\n\nTools.\n\n{members}", title="DateUtils (Lang API)")
    put(local_site, "TimeUtils", f"# Class TimeUtils\n\nTools.\n\n{members}", title="TimeUtils (Lang API)")
    put(local_site, "guide", "# Dates\n\nCall `DateUtils.addDays`, as DateUtils.addDays is quick.")
    put(local_site, "map", "## pub fn insert<K>(key: K)\n\nAdds a pair.", title="HashMap in std::collections")
    put(local_site, "set", "## insert\n\nUnlike a HashMap, it has no values.", title="HashSet")
    for query in ("DateUtils.addDays", "lang.DateUtils#addDays()", "DateUtils.addDays(Date, int)"):
        first = hits(query)[0]
        assert (first.url, first.headings[-1]) == (url("DateUtils"), "addDays(Date, int)")
    assert names(hits("DateUtils.addDays")) == ["DateUtils", "guide"]
    assert names(hits("HashMap::insert")) == names(hits("std::collections::HashMap::insert")) == ["map"]
    assert names(hits("how does HashMap::insert treat a pair?"))[0] == "map"


def test_the_parts_of_a_camel_case_name_are_found(local_site, hits):
    put(local_site, "route", "Call Route_FindNearestDepot, or parseHTTPHeader.")
    put(local_site, "prose", "The ground truth, in JavaScript.")
    for query in (
        "NearestDepot",
        "nearest depot",
        "findnearestdepot",
        "Route_FindNearestDepot",
        "http header",
    ):
        assert names(hits(query)) == ["route"]
    assert names(hits("GroundTruth")) == names(hits("javascript")) == ["prose"]
    assert hits('"depot parse"') == []


def test_words_are_stemmed_by_the_language_of_their_page(local_site, hits):
    pages = {
        "de-CH": ("Die Rechnungen liegen im Büro.", ["Rechnung", "buero", "buro", '"im Büro"']),
        "fr": ("Les journaux ont été créés.", ["journal", '"ont ete crees"']),
        "RU": ("Все документы здесь.", ["документ", "документов"]),
        "pt_BR": ("Mais informações.", ["informação", "informacoes"]),
        "ja": ("設定 for cancelling", ["設定", "cancelled"]),
    }
    for language, (text, _) in pages.items():
        put(local_site, language, text, language=language)
    put(local_site, "en", "Rechnungen, journaux.", language="en")
    for language, (_, queries) in pages.items():
        assert {query: names(hits(query)) for query in queries} == {query: [language] for query in queries}


def test_versions_of_a_section_are_one_hit_that_names_the_others(local_site, hits):
    for version in ("v1", "v2", "v3", "v4"):
        text = f"# Guide {version[1]}.0\n\nOf {version}.\n\n{sections('red kettles', 'kettles')}"
        put(local_site, f"{version}/a", f"{text} [More]({url(version)}/b)", anchors=[[4, "red", ""]])
    put(local_site, "v4/other", sections("kettles"))
    found = hits("kettles", limit=8)
    assert sorted(len(hit.also_at) for hit in found) == [0, 3, 3]
    [red] = hits("red")
    assert sorted([red.link, *red.also_at]) == [url(f"v{number}/a#red") for number in range(1, 5)]
    assert names(hits("red", under="/v3")) == ["v3/a"]


def test_a_copy_is_found_under_its_own_path(website, crawl, settings):
    def found(*flags):
        return [
            (hit["url"], hit["also_at"])
            for hit in json_lines(crawl.cli("search", "descale", "--json", *flags, *named).stdout)
        ]

    server = {name: value for name, value in settings.items() if name != "out"}
    named = [f"--{name.replace('_', '-')}={value}" for name, value in server.items()]
    first, second = website.url("/v1/a"), website.url("/v2/a")
    website["/v1/a"] = website["/v2/a"] = html("Kettles", "Descale it monthly.")
    website["/old/a"] = redirect("/v1/a")
    website.sitemap(["/v1/a", "/old/a"])
    crawl(**server)
    assert found("--under", "/v2") == found("--under", "/old") == []
    website.sitemap(["/v1/a", "/v2/a", "/old/a"])
    crawl(**server)
    assert (found(), found("--under", "/v2")) == ([(first, [second])], [(second, [first])])


def test_a_url_with_a_nul_is_indexed(local_site, hits):
    put(local_site, "a%00b/c", "A walrus.")
    assert names(hits("walrus", under="/a%00b")) == ["a%00b/c"]


def test_fields_come_with_a_hit_and_filter(local_site, hits):
    odd = 'it\'s = "x" ' * 4000
    fields = {
        "sku": "A 1",
        "sizes": ["S", "M"],
        "price": 9.5,
        "sold": False,
        "maker": {"name": "Ünï"},
        "odd": odd,
    }
    put(local_site, "a", "A kettle.", fields=fields)
    put(local_site, "b", "A kettle.", fields={"sku": "A", "sizes": "M", "price": "on request"})
    put(local_site, "c", "A kettle.")
    for where in (
        {"sku": "A 1"},
        {"sizes": ["M", "S"]},
        {"price": "9.5"},
        {"sold": "false"},
        {"maker.name": "Ünï"},
        fields,
    ):
        assert [hit.fields for hit in hits("kettle", where=where)] == [fields]
    assert names(hits("kettle", where={"sizes": "M"})) == ["a", "b"]
    assert hits("kettle", where={"sku": "a"}) == hits("kettle", where={"sku": "A", "sizes": "S"}) == []
    put(local_site, "c", "A kettle.", fields={"sku": "C"})
    assert names(hits("kettle", where={"sku": "C"})) == ["c"]


@pytest.fixture
def three_sites(local_site, settings):
    """In the small site every word is rare or in every page, so that its own scores say nothing."""
    large, small, chinese = (SiteStore(local_site.store, name) for name in ("large", "small", "chinese"))
    for number in range(30):
        put(large, f"large/{number}", f"How to {'clean' if number else 'descale'} oven number {number}.")
    put(small, "small", "Descale a kettle with vinegar.", fields={"kind": "guide"})
    put(chinese, "chinese", "如何给水壶除垢。")
    for site in (large, small, chinese):
        finish_run(site)
        sync(site, Options(site=site.name, **settings))


@pytest.mark.usefixtures("three_sites")
def test_sites_are_ranked_as_one(settings):
    every = Sites(**settings)
    assert [hit.site for hit in every.search("descale kettle")] == ["small", "large"]
    assert [hit.site for hit in every.search("descale oven")][:2] == ["large", "small"]
    assert [hit.site for hit in every.search("水壶怎么除垢")] == ["chinese"]
    assert [hit.site for hit in Sites("large", "chinese", **settings).search("descale kettle")] == ["large"]
    with pytest.raises(UsageError, match="no site lager"):
        Sites("small", "lager", **settings).search("kettle")


@pytest.mark.usefixtures("three_sites")
def test_a_server_is_searched_without_a_store(settings, tmp_path):
    site = Site("small", **settings | {"out": tmp_path / "elsewhere"})
    if len(settings) == 1:
        with pytest.raises(UsageError, match="no store"):
            site.search("kettle")
    else:
        assert [(hit.url, hit.stale) for hit in site.search("kettles")] == [(url("small"), False)]
        assert site.search("oven") == []
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize("settings", [None], indirect=True)
@pytest.mark.usefixtures("three_sites")
class TestEmbedded:
    @pytest.mark.parametrize(
        ("words", "code", "sites"),
        [
            (["small,large", "--json", "descale", "kettle"], 0, ["small", "large"]),
            (["--all", "--json", "descale", "kettle"], 0, ["small", "large"]),
            (["vinegar", "--all", "--json"], 0, ["small"]),
            (["--all", "descale", "--json", "--where", "kind=guide"], 0, ["small"]),
            (["--all", "descale", "--where", "kind"], 2, []),
            (["small"], 2, []),
        ],
    )
    def test_the_command(self, tmp_path, capsys, words, code, sites):
        assert main(["search", *words, "--out", str(tmp_path)]) == code
        assert [hit["site"] for hit in json_lines(capsys.readouterr().out)] == sites

    def test_a_site_that_fails_is_left_out(self, settings, tmp_path, caplog):
        (tmp_path / "large/search.db").unlink()
        (tmp_path / "large/search.db").mkdir()
        assert [hit.site for hit in Sites(**settings).search("descale")] == ["small"]
        assert "left out large: cannot use the search index" in caplog.text

    def test_a_site_with_vectors_hides_none_without(self, local_site, settings, tmp_path):
        put(local_site, "clinic", "See a doctor.")
        finish_run(local_site, embeddings_model=str(write_model(tmp_path / "model")))
        assert names(Sites(**settings).search("vinegar")) == ["small", "clinic"]
        assert names(Sites(**settings).search("physician")) == ["clinic"]
