"""`submit` of several sites ends as `crawl FOLDER` does."""

from sitecrawl.cluster.keyring import Keyring
from sitecrawl.config import load_options
from sitecrawl.store import SiteLock, SiteStore, open_store
from tests.library.test_many_sites import write_sites


def test_one_table_names_every_site(cluster, website, tmp_path):
    website.publish(["/a"])
    # Only workers need the password, so the submitter may lack the variable.
    spec = {"url": website.url("/sitemap.xml"), "httpAuth": "ann:${ONLY_ON_WORKERS}"}
    write_sites(tmp_path / "sites", free=spec, held=spec)
    cluster.start()

    with open_store(cluster.store) as store, SiteLock(SiteStore(store, "held")):
        done = cluster.cli("submit", tmp_path / "sites", "--out", tmp_path / "out", expect=4)

    assert [row.split()[:4] for row in done.stderr.splitlines()[-3:]] == [
        ["SITE", "RESULT", "EXIT", "DISCOVERED"],
        ["free", "ok", "0", "1"],
        ["held", "busy", "4", "0"],
    ]


def test_a_worker_uses_its_own_search_url():
    submitted = load_options({"url": "example.com", "search_url": "postgresql://submitter/docs"}).model_dump()
    keyring = Keyring(load_options({"search_url": "postgresql://worker/docs"}))
    assert "search_url" not in submitted
    assert keyring.complete(submitted).search_url == "postgresql://worker/docs"
    assert keyring.complete(submitted | {"azure_search_endpoint": "https://a.example"}).search_url is None
