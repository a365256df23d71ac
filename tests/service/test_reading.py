"""The routes for a page, changes and chunks answer what the commands print."""

from tests.service.api import Api
from tests.website import Crawler, Reply, html, json_lines


def test_a_page_changes_and_chunks(api, website):
    crawl, site = Crawler(website, api.out), f"/sites/{website.host}"
    website.publish([f"/docs/{n}" for n in range(60)] + ["/blog/a?b=1&c=2"])
    api.ingest(website, tags=["ours"])
    website["/docs/1"], website["/docs/2"] = html("Kettles"), Reply(status=404)
    api.ingest(website, tags=["ours"])

    for path in ("/docs/1", "/blog/a?b=1&c=2"):
        assert api.get(f"{site}/page", params={"url": website.url(path)}).json() == crawl.pages()[path]
    for route, flags in {
        "changes": ["changes"],
        "changes?since=0&diff=true": ["changes", "--since=0", "--diff"],
        "chunks": ["chunks"],
        "chunks?since=1": ["chunks", "--since=1"],
    }.items():
        assert api.get(f"{site}/{route}").json() == json_lines(crawl.cli(*flags).stdout) != []
    assert api.get(f"{site}/changes?since=2").json() == []

    def found(filters):
        return [website.path(hit["url"]) for hit in api.get(f"{site}/search?q=page&{filters}").json()]

    assert found("under=/blog&tag=ours") == ["/blog/a?b=1&c=2"]
    assert found("tag=ours&tag=theirs") == []

    for route in ("page?url=/docs/2", "page?url=%00", "page?url=file:///sitemap.xml"):
        assert api.get(f"{site}/{route}").status_code == 404
    for route in ("page", "changes?since=-1", "changes?since=3", "chunks?since=3"):
        assert api.get(f"{site}/{route}").status_code == 422


def test_a_store_that_is_put_in_the_place_of_the_served_one_is_read(website, tmp_path):
    website.publish(["/a"])
    with Api(tmp_path) as api:
        api.ingest(website, tags=["first"])
        assert api.ingest(website).json()["success"]
        assert api.get(f"/sites/{website.host}/page?url=/a").json()["tags"] == ["first"]
        backup = Crawler(website, tmp_path / "backup")
        website["/a"] = html("Restored")
        backup()
        (backup.out / "sitecrawl.db").replace(api.out / "sitecrawl.db")
        assert api.get(f"/sites/{website.host}/page?url=/a").json()["title"] == "Restored"
        (api.out / "sitecrawl.db").unlink()
        assert api.get("/sites").status_code == 503
