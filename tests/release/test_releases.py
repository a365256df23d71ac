from dataclasses import replace

import pytest

from sitecrawl import release
from sitecrawl.errors import ReleaseError
from sitecrawl.release import archive
from sitecrawl.release.archive import HISTORY, Archive, Piece
from sitecrawl.release.settings import load_settings
from sitecrawl.store import RunRecord, State
from tests.release.helpers import add_pages, codes, contents, declared, options_for

BASE = "https://example.com"
STAGING = "https://staging.test"


def active(publisher, env="current"):
    return Archive(publisher.site).active(env).id


def test_settings_come_back_unchanged_and_rebuild_the_same_release(stored):
    seo = {
        "publicBaseURL": "https://Example.com:443/d",
        "robots": {"enabled": True, "groups": [{"userAgents": ["$a.b"], "disallow": ["/é$"]}]},
        "sitemap": {"gzip": True, "lastmod": False},
    }
    pages = [
        declared("/z", "HTTPS://example.com:443/Z", "Index"),
        {"route": "😀"},
        declared("/a", "b", "none"),
    ]
    options = options_for(stored.site, stored.out, seo=seo, pages=pages)
    first = release.build(stored.site, options)
    saved = load_settings(stored.site).publication
    assert saved == options.publication
    assert saved.model_dump(exclude_unset=True) == options.publication.model_dump(exclude_unset=True)
    assert stored.build(env="rebuilt").release == first.release


def test_a_base_given_as_an_argument_lasts_until_the_next_crawl(local):
    local.publish(f"{STAGING}/", public_base_url=BASE)
    local.build()
    assert local.locs() == [f"{BASE}/"]
    local.publish()
    assert local.locs() == [f"{STAGING}/"]
    local.publish(seo={"publicBaseURL": "https://file.test"}, pages=[declared("/a")], public_base_url=BASE)
    assert local.locs() == [f"{BASE}/", f"{BASE}/a"]
    local.publish()
    assert local.locs() == ["https://file.test/", "https://file.test/a"]


def test_an_unchanged_site_makes_no_release(stored):
    first = stored.publish(f"{BASE}/")
    before = list(Archive(stored.site).releases.scan())
    assert first.changed
    assert stored.publish() == replace(first, changed=False)
    assert list(Archive(stored.site).releases.scan()) == before


def test_a_worker_stores_a_release_that_another_machine_exports(stored, monkeypatch):
    monkeypatch.setattr(archive, "PIECE_BYTES", 10)
    add_pages(stored.site, f"{BASE}/a", f"{BASE}/b")
    options = options_for(stored.site, stored.out)
    prepared = release.prepare(stored.site, options)
    assert release.activate(stored.site, options, prepared, export=False).files == []
    assert not stored.out.exists()
    files = release.export(stored.site, stored.folder.parent, "current")
    assert files == [stored.folder / "sitemap.xml", stored.folder / "robots.txt"]
    assert stored.locs() == [f"{BASE}/a", f"{BASE}/b"]


def test_promotion_carries_the_same_bytes_without_a_rebuild(stored):
    stored.publish(f"{STAGING}/a", "https://z.test/", seo={"publicBaseURL": BASE, "sitemap": {"gzip": True}})
    add_pages(stored.site, f"{STAGING}/stored-since")
    assert release.promote(stored.site, "current", "production")
    assert not release.promote(stored.site, "current", "production")
    release.export(stored.site, stored.folder.parent, "production")
    assert contents(stored.folder.with_name("production")) == contents(stored.folder)


def test_a_damaged_release_is_neither_promoted_nor_exported_and_a_build_mends_it(stored, tmp_path):
    stored.publish(f"{BASE}/")
    stored.site.table(Piece).update({"data": b"damaged"})
    with pytest.raises(ReleaseError, match="does not match its hash"):
        release.promote(stored.site, "current", "production", force=True)
    with pytest.raises(ReleaseError, match="does not match its hash"):
        release.export(stored.site, tmp_path / "elsewhere", "current")
    assert not contents(tmp_path / "elsewhere")
    stored.build()
    assert release.promote(stored.site, "current", "production")


def test_a_changed_manifest_is_noticed(local):
    local.publish(f"{BASE}/")
    Archive(local.site).releases.update({"files": {}})
    with pytest.raises(ReleaseError, match="its manifest"):
        release.promote(local.site, "current", "production")


def test_unfetched_pages_stop_a_promotion_unless_it_is_forced(stored):
    stored.publish(f"{BASE}/", unfetched=3)
    stored.build(pages=[declared("/a")])
    with pytest.raises(ReleaseError, match="3 of its pages and sitemaps failed or were never fetched"):
        release.promote(stored.site, "current", "production")
    assert release.promote(stored.site, "current", "forced", force=True)
    assert not stored.publish().changed
    assert release.promote(stored.site, "current", "production")


@pytest.mark.parametrize("pages", [[], [declared("/declared")]])
def test_an_empty_crawl_never_replaces_a_good_release(local, pages):
    good = local.publish(f"{BASE}/a", seo={"publicBaseURL": BASE}, pages=pages)
    kept = local.publish({"url": f"{BASE}/a", "state": State.OUT})
    assert (kept.release, kept.changed, kept.urls) == (good.release, False, good.urls)
    assert kept.held
    assert ("no crawled page" if pages else "no URL") in kept.refusal
    assert f"{BASE}/a" in local.locs()


def test_nor_does_a_build_or_a_promotion_after_it(local):
    good = local.publish(f"{BASE}/a")
    local.site.runs.put([RunRecord(1)])
    empty = local.publish(
        {"url": f"{BASE}/a", "state": State.OUT}, url="example.com", env="staging", allow_mass_removal=True
    )
    assert (empty.urls, codes(empty)) == (0, ["empty_release"])
    assert local.build().release == good.release
    with pytest.raises(ReleaseError, match="lists no URL"):
        release.promote(local.site, "staging", "current")


def test_a_declared_site_may_be_emptied(local):
    local.build(seo={"publicBaseURL": BASE}, pages=[declared("/a")])
    local.build(seo={"publicBaseURL": BASE}, pages=[declared("/a", robots="noindex")])
    assert local.locs() == []


def test_rollback_steps_back_and_can_be_undone(stored):
    ids = [stored.publish(f"{BASE}/{n}").release for n in range(3)]
    for expected in (ids[1], ids[0]):
        release.rollback(stored.site, "current")
        assert active(stored) == expected
    with pytest.raises(ReleaseError, match="no earlier release"):
        release.rollback(stored.site, "current")
    release.rollback(stored.site, "current", to=ids[2])
    assert active(stored) == ids[2]


def test_pruning_keeps_what_any_environment_can_return_to(stored):
    production = stored.publish(f"{BASE}/", env="production").release
    ids = [stored.publish(f"{BASE}/{n}").release for n in range(HISTORY + 2)]
    kept = list(Archive(stored.site).releases.scan())
    assert {each.id for each in kept} == {production, *ids[2:]}
    assert stored.site.table(Piece).count() == len(kept) + 1  # they share their robots.txt
    for each in kept:
        Archive(stored.site).verify(each)


def test_a_held_release_leaves_the_environment_as_it_was(stored):
    options = options_for(stored.site, stored.out)

    def hold(page):
        add_pages(stored.site, page)
        return release.activate(stored.site, options, release.prepare(stored.site, options), hold=True)

    assert hold("https://example.com/a") == release.Published("", False, 0, [], [], held=True)
    assert not stored.folder.exists()
    first = stored.publish()
    held = hold({"url": "https://example.com/b", "canonical": "https://elsewhere.example/"})
    assert codes(held) == ["canonical_other_origin"]
    held = hold("https://example.com/c")
    assert (held.release, held.changed, held.urls, held.held) == (first.release, False, 1, True)
    assert stored.locs() == ["https://example.com/a"]
    assert Archive(stored.site).releases.count() == 1
    assert stored.build().urls == 2
