"""sitecrawl forget"""

import io
import json
import os
from pathlib import Path

import pytest

from sitecrawl import forget as forgetting
from sitecrawl.cli import main
from sitecrawl.service.records import Job
from sitecrawl.store import SiteLock, SiteStore, is_mongodb, open_store
from tests.search.fake_azure import KEY
from tests.store import format_1
from tests.store.format_1 import SITE, contents
from tests.store.test_format import records
from tests.website import Crawler, html, json_lines, redirect


class Killed(BaseException):
    pass


@pytest.fixture
def command(store_location, tmp_path, capsys):
    """Runs a command in this process, on the stored sites of format 1, with their files written."""

    def run(name, *arguments, site=SITE):
        code = main([name, site, *arguments, "--out", str(tmp_path / "out"), "--store", store_location])
        return code, "".join(capsys.readouterr())

    format_1.load(store_location)
    for site, env in ((SITE, "current"), (SITE, "production"), ("by-api", "current")):
        assert run("export", "--env", env, site=site)[0] == run("report", site=site)[0] == 0
    assert run("search", "edition")[0] == 0
    return run


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def rows_by_site(location):
    rows = {}
    for table, found in contents(location)[1].items():
        for row in found:
            rows.setdefault(row["site"] or row["site_name"], []).append((table, row))
    return rows


def azure_flags(azure):
    return ["--azure-search-endpoint", azure.endpoint, "--azure-search-key", KEY]


def kill_at(monkeypatch, location, number):
    """Make the store's write with that number end the command."""
    with open_store(location) as store:
        owner, name = type(store), "make_indexes" if is_mongodb(location) else "write"
    original, writes = getattr(owner, name), []

    def write(self, record, *arguments):
        writes.extend([record] * (record.TABLE != "leases"))
        if len(writes) == number and record.TABLE != "leases":
            raise Killed
        return original(self, record, *arguments)

    monkeypatch.setattr(owner, name, write)


def test_it_knows_every_table():
    known = {record.TABLE for record in forgetting.RECORDS} | {"notes", "leases", Job.TABLE}
    known.add("pending_migrations")  # its rows belong to no site
    assert {record.TABLE for record in records()} == known


@pytest.mark.parametrize(("site", "other"), [(SITE, "by-api"), ("by-api", SITE)])
def test_nothing_of_the_site_stays_and_all_of_the_other_does(command, store_location, tmp_path, site, other):
    rows, files = rows_by_site(store_location), files_in(tmp_path / "out" / other)
    assert command("forget", "--yes", "--leave-remote", site=site)[0] == 0
    assert rows_by_site(store_location) == {other: rows[other]}
    assert set(os.listdir(tmp_path / "out")) == {other, "index.html"}  # noqa: PTH208
    assert f"{site}/report.html" not in (tmp_path / "out/index.html").read_text()
    assert files_in(tmp_path / "out" / other) == files
    assert command("forget", "--yes", site=site)[0] == 2


def test_only_unedited_files_of_ours_go_and_no_link_is_followed(command, tmp_path):
    folder, web_root = tmp_path / "out" / SITE, tmp_path / "www"
    (folder / "production").rename(web_root)
    (folder / "production").symlink_to(web_root)
    (folder / "current" / "index.html").write_text("mine")
    (folder / "current" / "robots.txt").write_text("edited")
    (folder / "report.html").write_text("<!doctype html><title>My own report</title>")
    with (folder / "current.manifest").open("a") as manifest:
        digest = (folder / "production.manifest").read_text().split()[0]
        manifest.write(f"{digest}  ../../../www/robots.txt\n{digest}  {web_root}/robots.txt\n")
    code, output = command("forget", "--yes", "--leave-remote")
    assert (code, output.count("Kept ")) == (0, 3)
    assert files_in(folder) == ["current/index.html", "current/robots.txt", "report.html"]
    assert files_in(web_root) == ["robots.txt", "sitemap.xml"]


@pytest.mark.parametrize(("answer", "code"), [("", 2), ("\n", 1), ("no\n", 1), ("Y\n", 0)])
def test_it_asks_first(command, store_location, monkeypatch, answer, code):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    result, output = command("forget", site="by-api")
    assert (result, "with its 1 page and 1 run" in output) == (code, True)
    assert ("by-api" in rows_by_site(store_location)) == bool(code)


def test_it_refuses_a_site_that_is_busy_or_whose_server_is_not_named(command, store_location):
    code, output = command("forget", "--yes")
    assert (code, "has chunks in http://127.0.0.1:" in output) == (2, True)
    with open_store(store_location) as store, SiteLock(SiteStore(store, SITE)):
        before = contents(store_location)[1]["pages"]
        assert command("forget", "--yes", "--leave-remote")[0] == 4
    assert contents(store_location)[1]["pages"] == before


@pytest.mark.parametrize("write", [3, 8, 17, 19])
def test_the_same_command_finishes_after_a_kill(command, store_location, tmp_path, monkeypatch, write):
    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        kill_at(patch, store_location, write)
        command("forget", "--yes", "--leave-remote")
    assert command("forget", "--yes", "--leave-remote")[0] == 0
    assert list(rows_by_site(store_location)) == ["by-api"]
    assert not (tmp_path / "out" / SITE).exists()


@pytest.mark.parametrize("write", [4, 6, 8, 10, 13])
def test_forgetting_pages_is_finished_after_a_kill_too(command, store_location, tmp_path, monkeypatch, write):
    forget = ("forget", "--matching", "/news", "--yes", "--leave-remote")
    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        kill_at(patch, store_location, write)
        command(*forget)
    assert command(*forget)[0] == 0
    changes = json_lines(command("changes", "--since", "2", "--diff")[1])
    assert [(page["url"], page["reason"]) for page in changes] == [(f"{format_1.ORIGIN}/news", "forgotten")]
    assert json_lines(command("changes", "--diff")[1]) == changes
    report = json.loads((tmp_path / "out" / SITE / "report.json").read_text())
    assert (report["changes"]["removed"], bool(report["sitemaps"])) == (1, True)
    assert "/news" not in (tmp_path / "out" / SITE / "current" / "sitemap.xml").read_text()
    assert "edition" not in str(rows_by_site(store_location)[SITE])


def test_the_remote_index_is_emptied_and_the_file_shrinks(website, tmp_path, azure):
    website.publish(["/a"])
    crawl, other = Crawler(website, tmp_path), Crawler(website, tmp_path)
    other.name = "other"
    other(site="other", **azure.options())
    kept = azure.documents()
    website["/a"] = html("Secret", " ".join(f"swordfish{number}" for number in range(30_000)))
    crawl(**azure.options(vectors=True))
    database = Path(crawl.store)
    size = database.stat().st_size
    crawl.cli("forget", "--yes", *azure_flags(azure))
    assert azure.documents() == kept
    assert database.stat().st_size < size - 300_000
    assert b"swordfish" not in b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_matching_pages_leave_the_store_the_index_and_the_releases(
    website, crawl_each_store, azure, tmp_path
):
    crawl, site_file = crawl_each_store, tmp_path / "site.yaml"
    site_file.write_text("spec: {crawl: {env: staging}}")
    website.routes |= {
        "/": html("Home"),
        "/private/a": html("Plan", "swordfish"),
        "/old": redirect("/private/a"),
    }
    website.sitemap(list(website.routes))
    crawl(config=site_file, **azure.options())
    crawl.cli("promote", "--from", "staging", "--to", "production")
    website["/private/a"] = html("Plan", "swordfish again")
    crawl(config=site_file, **azure.options())
    assert crawl.cli("search", "swordfish").stdout
    mirror = {chunk["id"]: chunk["url"] for chunk in json_lines(crawl.cli("chunks").stdout)}

    assert "No page" in crawl.cli("forget", "--matching", "/nothing", "--yes", *azure_flags(azure)).stdout
    crawl.cli("forget", "--matching", "/private/", "--yes", *azure_flags(azure))
    folder = crawl.out / crawl.name
    assert list(crawl.pages()) == ["/"]
    assert set(azure.urls()) == {website.url("/")}
    assert "/private/a" not in (folder / "staging" / "sitemap.xml").read_text()
    assert "/private/a" not in (folder / "production" / "sitemap.xml").read_text()
    assert not (folder / "current").exists()
    assert "swordfish" not in str(contents(crawl.store)) + crawl.cli("search", "swordfish").stdout
    assert not any(b"swordfish" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert crawl.report()["changedUrls"]["removed"] == [website.url("/private/a")]
    for change in json_lines(crawl.cli("chunks", "--since", "2").stdout):
        assert change["op"] == "delete"
        del mirror[change["id"]]
    assert set(mirror.values()) == {website.url("/")}

    assert crawl(config=site_file, exclude="/private/", **azure.options())["changes"]["unchanged"] == 1
    assert crawl(config=site_file, reset="exclude", **azure.options())["changes"]["new"] == 1
