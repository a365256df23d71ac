import json
from pathlib import Path

import pytest

from sitecrawl.cli import main
from sitecrawl.store import Site, SiteLock
from tests.release.helpers import add_pages, contents, locs

EXAMPLE = Path(__file__).parents[2] / "pipelines-config" / "declared-pages.yaml"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*words, code=0):
        assert main([str(word) for word in words]) == code
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return command


def site_file(spec):
    path = Path("site.yaml")
    path.write_text(f"metadata: {{name: example.com}}\nspec: {spec}\n", encoding="utf-8")
    return path


def test_build_promote_list_roll_back_and_export(run, store_location):
    store = ("--store", store_location)
    promote = ("promote", "contoso", "--from", "staging", "--to", "production", *store)
    first = json.loads(run("build", EXAMPLE, "--env", "staging", *store))
    staging, production = Path("out/contoso/staging"), Path("out/contoso/production")
    assert locs(staging / "sitemap.xml") == [
        f"https://contoso.com/{name}" for name in ("", "docs/", "pricing")
    ]
    run(*promote)
    original = contents(staging)
    assert contents(production) == original

    rebuild = ("build", "--site", "contoso", "--env", "staging", *store)
    assert json.loads(run(*rebuild)) == first | {"changed": False}
    second = json.loads(run(*rebuild, "--public-base-url", "https://contoso.com/v2"))
    run(*promote)
    assert contents(production) == contents(staging) != original

    assert (
        json.loads(run("rollback", "contoso", "--env", "production", *store))["release"] == first["release"]
    )
    assert contents(production) == original
    listed = map(json.loads, run("releases", "contoso", "--json", *store).splitlines())
    assert [(each["id"], each["environments"]) for each in listed] == [
        (second["release"], ["staging"]),
        (first["release"], ["production"]),
    ]
    assert run("releases", "contoso", *store).splitlines()[2].split()[::4] == [first["release"], "production"]
    run("export", "contoso", "--env", "production", "--out", "elsewhere", *store)
    assert contents(Path("elsewhere/contoso/production")) == original


@pytest.mark.parametrize(
    "base",
    [
        "",
        "example.com",
        "/a",
        "ftp://e.com",
        "https://",
        "https://e.com?",
        "https://e.com#a",
        "https://u:p@e.com",
    ],
)
def test_an_enabled_sitemap_needs_a_valid_base(run, base):
    path = site_file({"seo": {"publicBaseURL": base, "sitemap": {"enabled": True}}})
    assert "spec.seo.publicBaseURL" in run("build", path, code=2)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{seo: {sitemap: {enabled: true}}}", "spec.seo.publicBaseURL: required"),
        ("{pages: [{route: /a}]}", "spec.seo.publicBaseURL: required"),
        ("{pages: [{route: /a}, {route: a}]}", "the route /a is declared twice"),
        ('{pages: [{route: "/\\uffff"}]}', "invalid Unicode"),
        ("{seo: {robots: {groups: [{disallow: admin}]}}}", "starts with / or *"),
        ('{seo: {robots: {groups: [{disallow: "/a\\nSitemap: x"}]}}}', "control characters"),
        ('{seo: {robots: {groups: [{userAgents: [""]}]}}}', "a crawler's name"),
    ],
)
def test_a_bad_site_file_is_a_usage_error_and_writes_nothing(run, spec, message):
    assert message in run("build", site_file(spec), code=2)
    assert not Path("out").exists()


def test_a_crawled_site_needs_no_base(run, site, store_location):
    command = ("build", site_file("{pages: [{route: /a}]}"), "--store", store_location)
    assert "publicBaseURL: required" in run(*command, code=2)
    assert not site.notes.count()
    add_pages(site, "https://example.com/b")
    assert json.loads(run(*command))["urls"] == 2


def test_unknown_names_are_explained(run):
    assert "give a site file" in run("build", code=2)
    run("build", EXAMPLE)
    assert "it holds: contoso" in run("build", "--site", "other", code=2)
    assert "its environments: current" in run("promote", "contoso", "--from", "x", "--to", "y", code=1)
    assert "must start with" in run("promote", "contoso", "--from", "current", "--to", "../y", code=2)
    assert "must start with" in run("promote", "contoso", "--from", "", "--to", "y", code=2)
    assert "no earlier release" in run("rollback", "contoso", code=1)
    assert "has no release abc" in run("rollback", "contoso", "--to", "abc", code=1)


def test_only_commands_that_change_the_store_wait_for_a_run(run, store, store_location):
    run("build", EXAMPLE, "--store", store_location)
    with SiteLock(Site(store, "contoso")):
        for words in (
            ["build", EXAMPLE],
            ["rollback", "contoso"],
            ["promote", "contoso", "--from=a", "--to=b"],
        ):
            assert "another run holds" in run(*words, "--store", store_location, code=4)
        run("export", "contoso", "--store", store_location)
