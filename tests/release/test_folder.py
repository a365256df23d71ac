import errno
import hashlib
import itertools
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from sitecrawl import release
from sitecrawl.errors import ReleaseError
from sitecrawl.release import archive, folder
from sitecrawl.release.archive import Archive, Piece
from sitecrawl.store import SiteStore, open_store
from sitecrawl.store.sqlite import SqliteTable
from tests.release.helpers import Publisher, contents

BASE = "https://example.com"
PAGES = [f"{BASE}/a", f"{BASE}/b", "https://other.test/"]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux swaps folders in one step")


@pytest.fixture(params=["swapped", "in place"])
def publisher(request, local, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EBUSY, "a mount point")

    if request.param == "in place":
        monkeypatch.setattr(folder, "exchange", refuse)
    return local


def times(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*") if path.is_file()}


def test_files_that_did_not_change_are_not_touched(publisher):
    publisher.publish(*PAGES)
    for path in times(publisher.out):
        os.utime(path, ns=(1, 1))
    publisher.publish()
    assert set(times(publisher.out).values()) == {1}
    publisher.publish(f"{BASE}/c")
    assert [path.name for path, time in times(publisher.folder).items() if time != 1] == ["sitemap.xml"]


def test_a_deleted_or_altered_export_is_restored(publisher):
    publisher.publish(*PAGES)
    expected = contents(publisher.out)
    (publisher.folder / "robots.txt").unlink()
    (publisher.folder / "sitemap.xml").write_text(publisher.text().replace("/a<", "/x<"))
    publisher.publish()
    assert contents(publisher.out) == expected
    shutil.rmtree(publisher.out)
    publisher.publish()
    assert contents(publisher.out) == expected


@pytest.mark.parametrize("manifest_lost", [False, True])
def test_stale_files_go_and_the_users_own_stay(publisher, manifest_lost):
    publisher.publish(*PAGES, max_sitemap_bytes=200)
    own = {"sitemap-9.xml": b"mine", ".well-known/key": b"key", "robots.txt": b"now mine"}
    for name, data in own.items():
        (publisher.folder / name).parent.mkdir(exist_ok=True)
        (publisher.folder / name).write_bytes(data)
    if manifest_lost:
        publisher.folder.with_suffix(".manifest").unlink()
    publisher.site.pages.delete(url=PAGES[2])
    publisher.publish(seo={"robots": {"enabled": False}})
    assert contents(publisher.folder) == own | {"sitemap.xml": publisher.text().encode()}
    assert not (publisher.folder / "hosts").exists()
    assert sorted(path.name for path in publisher.folder.parent.iterdir()) == [
        ".store",
        "current",
        "current.manifest",
    ]


@linux_only
def test_a_file_saved_during_the_switch_is_kept(local, monkeypatch):
    def save_then_exchange(twin, target, exchange=folder.exchange):
        (target / "late.txt").write_text("late")
        exchange(twin, target)

    local.publish(PAGES[0])
    monkeypatch.setattr(folder, "exchange", save_then_exchange)
    local.publish(PAGES[1])
    assert local.text("late.txt") == "late"


def test_the_folder_may_be_a_link_to_a_web_root(publisher, tmp_path):
    (tmp_path / "www").mkdir()
    publisher.folder.parent.mkdir(parents=True)
    publisher.folder.symlink_to(tmp_path / "www")
    publisher.publish(PAGES[0])
    assert publisher.folder.is_symlink()
    assert sorted(contents(tmp_path / "www")) == ["robots.txt", "sitemap.xml"]


def test_the_manifest_holds_each_hash_and_names_the_release(local):
    published = local.publish(*PAGES)
    manifest = local.folder.with_suffix(".manifest").read_bytes()
    files = sorted(contents(local.folder).items())
    assert manifest.decode() == "".join(
        f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files
    )
    assert hashlib.sha256(manifest).hexdigest().startswith(published.release)


def test_a_folder_that_cannot_be_written_is_one_clear_error(local):
    local.out.write_text("a file")
    with pytest.raises(ReleaseError, match=r"^cannot export to .*current: Not a directory$"):
        local.publish(*PAGES)


def test_exports_at_the_same_time_take_turns(local, tmp_path):
    local.publish(*PAGES)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: release.export(local.site, tmp_path / "copy", "current"), range(8)))
    assert contents(tmp_path / "copy") == contents(local.folder.parent)


def test_a_folder_that_cannot_be_locked_is_still_exported(local, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("filelock.lock_descriptor", refuse)
    local.publish(PAGES[0])
    assert local.locs() == [PAGES[0]]


def test_on_windows_a_release_has_the_same_id_and_no_colon_on_disk(local, tmp_path, monkeypatch):
    def mkdir(path, *args, make=os.mkdir):
        if ":" in str(path):
            raise OSError(errno.EINVAL, "The directory name is invalid")
        make(path, *args)

    expected = local.publish(*PAGES[:2], "https://other.test:8443/").release
    for module in (archive, folder):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(os, "mkdir", mkdir)
    monkeypatch.delattr(os, "chown", raising=False)
    windows = Publisher(local.site, tmp_path / "windows")
    assert windows.publish().release == expected
    assert windows.locs("hosts/other.test+8443/sitemap.xml") == ["https://other.test:8443/"]
    windows.site.pages.delete(url="https://other.test:8443/")
    windows.publish()
    assert sorted(contents(windows.folder)) == ["robots.txt", "sitemap.xml"]


class Crash(BaseException):
    pass


@linux_only
def test_a_crash_at_any_write_leaves_one_whole_release_and_the_next_run_finishes(tmp_path, monkeypatch):
    def publish(name, crash_at):
        writes = itertools.count()

        def failing(operation):
            def call(*args, **kwargs):
                if next(writes) >= crash_at:
                    raise Crash
                return operation(*args, **kwargs)

            return call

        with open_store(":memory:") as store:
            publisher = Publisher(SiteStore(store, "site"), tmp_path / name)
            publisher.publish(*PAGES, max_sitemap_bytes=200)
            old, crashed = contents(publisher.folder), False
            with monkeypatch.context() as patch:
                for owner, method in [(SqliteTable, "put"), (SqliteTable, "delete"), (folder, "exchange")]:
                    patch.setattr(owner, method, failing(getattr(owner, method)))
                patch.setattr(folder, "write_atomically", failing(folder.write_atomically))
                patch.setattr(
                    folder.shutil, "rmtree", lambda *_, **__: None
                )  # a killed process tidies nothing
                patch.setattr("tempfile.tempdir", str(tmp_path))
                try:
                    publisher.publish(public_base_url="https://new.test")
                except Crash:
                    crashed = True
            seen = contents(publisher.folder)
            publisher.publish(public_base_url="https://new.test")
            assert seen in (old, contents(publisher.folder))
            Archive(publisher.site).verify(Archive(publisher.site).active("current"))
            return crashed, (contents(publisher.out), publisher.site.table(Piece).count())

    _, expected = publish("clean", 1000)
    for crash_at in itertools.count():
        crashed, result = publish(str(crash_at), crash_at)
        assert result == expected
        if not crashed:
            break
    assert crash_at > 10
