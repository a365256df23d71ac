import json
import subprocess
import sys
from pathlib import Path

import pytest

from sitecrawl.cli import main
from sitecrawl.release.settings import load_settings
from sitecrawl.store import SiteLock, SiteStore, open_store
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
    Path("empty.yaml").touch()
    assert "empty.yaml: describes no site" in run("build", "empty.yaml", code=2)
    run("build", EXAMPLE)
    assert "it holds: contoso" in run("build", "--site", "other", code=2)
    assert "its environments: current" in run("promote", "contoso", "--from", "x", "--to", "y", code=1)
    assert "must start with" in run("promote", "contoso", "--from", "current", "--to", "../y", code=2)
    assert "must start with" in run("promote", "contoso", "--from", "", "--to", "y", code=2)
    assert "no earlier release" in run("rollback", "contoso", code=1)
    assert "has no release abc" in run("rollback", "contoso", "--to", "abc", code=1)


def test_only_commands_that_change_the_store_wait_for_a_run(run, store, store_location):
    run("build", EXAMPLE, "--store", store_location)
    with SiteLock(SiteStore(store, "contoso")):
        for words in (
            ["build", EXAMPLE],
            ["rollback", "contoso"],
            ["promote", "contoso", "--from=a", "--to=b"],
        ):
            assert "another run holds" in run(*words, "--store", store_location, code=4)
        run("export", "contoso", "--store", store_location)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("ë", "e\u0308").encode(),
        lambda text: text.replace(" ", "\xa0").encode(),
        lambda text: f"```yaml\n{text}```\n".encode(),
    ],
    ids=["windows", "utf-16", "cp1252", "decomposed", "no-break spaces", "fenced"],
)
def test_a_site_file_as_people_save_it_gives_the_same_release(run, save):
    text = (
        "metadata:\n  name: zoë\nspec:\n  seo:\n    publicBaseURL: https://e.com\n  pages:\n  - route: /é\n"
    )
    Path("clean.yaml").write_bytes(text.encode())
    Path("saved.yaml").write_bytes(save(text))
    clean = json.loads(run("build", "clean.yaml"))
    assert json.loads(run("build", "saved.yaml")) == clean | {"changed": False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metadata:\n\tname: a", "not tabs"),
        ('{"a":' + "[" * 100_000, "nested too deeply"),
        ("/" * 200 + "\nx", "should be a mapping"),
    ],
    ids=["tabs", "deep", "slashes"],
)
def test_a_file_that_cannot_be_read_names_the_cause(run, text, message):
    Path("site.yaml").write_text(text)
    assert message in run("build", "site.yaml", code=2)


def test_a_base_among_the_files_options_is_saved_like_any_other(run):
    run("build", site_file("{crawl: {publicBaseURL: 'https://e.com/'}}"))
    with open_store("out/sitecrawl.db") as store:
        assert (
            load_settings(SiteStore(store, "example.com")).publication.seo.public_base_url == "https://e.com"
        )


@pytest.mark.skipif(sys.platform != "linux", reason="file names are always Unicode elsewhere")
def test_a_name_that_the_locale_cannot_spell_is_one_clear_error(tmp_path):
    (tmp_path / "site.yaml").write_bytes(EXAMPLE.read_bytes().replace(b"name: contoso", "name: zoë".encode()))
    command = [sys.executable, "-m", "sitecrawl", "build", tmp_path / "site.yaml", "--out", tmp_path]
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run(command, env=ascii_only, cwd=EXAMPLE.parents[1], capture_output=True, check=False)
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert b"set PYTHONUTF8=1" in result.stderr
