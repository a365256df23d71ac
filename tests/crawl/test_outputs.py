"""Every output is a view of the same live pages, and every account of a run agrees."""

import json
import shutil
from pathlib import Path

import pytest

from tests.operating.receiver import Receiver
from tests.website import Crawler, Reply, html, json_lines, run

needs_a_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def last_run(crawl):
    return json_lines(crawl.cli("runs", "--json").stdout)[0]


@needs_a_full_disk
def test_a_feed_that_fails_is_in_every_account_of_the_run(website, crawl):
    website.publish(["/a"])
    with Receiver() as receiver:
        run([*crawl.command(webhook_url=receiver.origin), "-O", "/dev/full:jsonl"], expect=3)
    [post] = receiver.bodies("/")
    for account in (crawl.report(), last_run(crawl), json.loads(post)):
        assert (account["exitCode"], account["errors"]) == (3, ["a feed could not be written"])


def test_the_feed_has_every_live_page_whatever_the_run_saw(website, crawl, tmp_path):
    paths = website.publish(["/a", "/b", "/c"])
    crawl()
    website.routes |= dict.fromkeys(paths, Reply(status=403))
    run([*crawl.command(max_pages=2), "-O", tmp_path / "feed.jsonl"], expect=3)
    assert json_lines((tmp_path / "feed.jsonl").read_text()) == list(crawl.pages().values())
    assert len(crawl.pages()) == 3


def test_a_folder_mirrors_the_site_and_leaves_other_files_alone(website, other_website, crawl, tmp_path):
    def files():
        found = (file for file in folder.rglob("*.md"))
        return {file.relative_to(own).as_posix(): file.stat().st_ino for file in found if own in file.parents}

    folder, other = tmp_path / "md", Crawler(other_website, crawl.out)
    own = folder / website.host.replace(":", "_")
    website.publish(["/same", "/edited", "/old/gone", "/annotated"])
    other_website.publish(["/a"])
    for each in (crawl, other):
        each()
        each.cli("pages", "--folder", folder)
    (own / "mine.md").write_text("Mine")
    (own / "annotated.md").write_text("With my notes")
    before = files()

    website.sitemap(["/same", "/edited"])
    website["/edited"] = html("Edited")
    crawl()
    assert "1 written, 1 deleted" in crawl.cli("pages", "--folder", folder).stderr
    assert files().keys() == before.keys() - {"old/gone.md"}
    assert [name for name, inode in files().items() if inode != before[name]] == ["edited.md"]
    assert not (own / "old").exists()
    assert len(list(folder.rglob("a.md"))) == 1
    assert "0 written, 0 deleted" in crawl.cli("pages", "--folder", folder).stderr


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_store_that_goes_in_mid_run_fails_the_run(website, crawl, tmp_path, is_replaced):
    def meddle(_):
        if is_replaced:
            backup.replace(crawl.store)
        else:
            Path(crawl.store).unlink()
        return html("New")

    website.publish(["/a"])
    crawl()
    backup = Path(shutil.copy(crawl.store, tmp_path / "backup.db"))
    website.publish(["/a", "/new"])
    website["/new"] = meddle
    assert "deleted or replaced" in crawl(expect=1)["errors"][0]
    assert list(crawl.pages()) == (["/a"] if is_replaced else [])


@pytest.mark.parametrize("blocked", ["current", "report.html"])
def test_a_release_that_could_not_be_reported_is_a_change_in_the_next_run(website, crawl, blocked):
    website.publish(["/a"])
    crawl()
    website.publish(["/a", "/b"])
    path = crawl.out / crawl.name / blocked
    if path.is_dir():  # a file in the place of a folder, or the reverse, cannot be written
        shutil.rmtree(path)
        path.touch()
    else:
        path.unlink()
        (path / "in the way").mkdir(parents=True)
    assert (crawl(expect=1) or {"exitCode": 1})["exitCode"] == last_run(crawl)["exitCode"] == 1
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert crawl()["release"]["changed"]
    assert not crawl()["release"]["changed"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('"{a}","text/html; charset=UTF-8","200"\r\n"{b}","text/html; charset=UTF-8","200"\r\n', "utf-8"),
        ('Title,Address\n"One; two",{a}\n"Three,\nfour",{b}\n', "utf-8-sig"),
        ("Název;URL\nČaj, káva;{a}\nKůň;{b}\n", "cp1250"),
    ],
)
def test_a_table_of_urls_is_crawled_by_its_name(website, crawl, tmp_path, text, encoding):
    website.publish(["/a", "/b"])
    (tmp_path / "urls.csv").write_bytes(
        text.format(a=website.url("/a"), b=website.url("/b")).encode(encoding)
    )
    command = crawl.command(Path("urls.csv"))
    run(command, cwd=tmp_path)
    assert crawl.reasons() == {"/a": "stored", "/b": "stored"}


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("From,To\n{0}/a,{0}/b\n{0}/c,{0}/d\n", "utf-8", "column"),
        ("{0}/čaj\n", "cp1250", "not in UTF-8"),
        ("{0}/kış\n", "cp1254", "not in UTF-8"),
    ],
)
def test_a_list_that_could_be_read_in_two_ways_is_refused(website, crawl, tmp_path, text, encoding, cause):
    (tmp_path / "urls.csv").write_bytes(text.format(website.origin).encode(encoding))
    crawl(tmp_path / "urls.csv", expect=2)
    assert (cause in crawl.last.stderr, website.hits) == (True, [])
