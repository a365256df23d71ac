import gzip
import hashlib

from sitecrawl.release.archive import HISTORY, Archive, ReleasedFile
from sitecrawl.sitemaps import SitemapReader
from tests.release.helpers import contents

PAGES = [f"https://example.com/{number}" for number in range(30)]


def made(publisher, data):
    return Archive(publisher.site).made(hashlib.sha256(data).hexdigest())


def test_a_file_is_known_after_its_release_is_pruned(stored):
    first = stored.publish(PAGES[0])
    sitemap = stored.text().encode()
    for page in PAGES[1 : HISTORY + 1]:
        stored.publish(page)
    assert Archive(stored.site).releases.get(first.release) is None
    assert made(stored, sitemap)
    assert not made(stored, sitemap.replace(b"/0<", b"/new<"))


def test_a_gzipped_part_is_known_packed_unpacked_and_packed_again(local):
    local.publish(*PAGES, seo={"sitemap": {"gzip": True}}, max_sitemap_bytes=1024)
    part = next(local.folder.glob("sitemap-*.xml.gz")).read_bytes()
    assert made(local, part)
    assert made(local, gzip.decompress(part))
    repacked = gzip.compress(gzip.decompress(part), 1)
    assert Archive(local.site).made(SitemapReader(repacked, PAGES[0]).digest())


def test_releases_from_before_hashes_were_kept_are_known(local):
    local.publish(*PAGES)
    local.site.table(ReleasedFile).delete()
    assert made(local, local.text().encode())


def test_what_anybody_might_have_written_is_not_ours(local):
    local.build(seo={"publicBaseURL": "https://example.com", "sitemap": {"gzip": True}})
    files = contents(local.folder)
    assert len(files) == 3
    assert not any(made(local, data) for data in [*files.values(), b""])
