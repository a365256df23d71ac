"""IndexNow is a cloud service, so a strict stand-in answers for it."""

import json

import pytest

from sitecrawl.release import indexnow
from tests.release.helpers import Publisher
from tests.release.test_publishing import deploy
from tests.website import Reply, html

KEY = "0123456789abcdef"


class Engine:
    """Refuses what the protocol forbids, then gives its `answers` in turn, then 200."""

    def __init__(self, website):
        self.website, self.batches, self.answers = website, [], []
        self.seo = {"indexNow": {"key": KEY, "endpoint": website.url("/indexnow")}}
        website["/indexnow"] = self.answer

    def answer(self, request):
        if request.command != "POST" or request.headers["Content-Type"] != "application/json; charset=utf-8":
            return Reply(status=400)
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        if body.keys() != {"host", "key", "keyLocation", "urlList"} or not 0 < len(body["urlList"]) <= 10_000:
            return Reply(status=400)
        if body["key"] != KEY:
            return Reply(status=403)
        folder = body["keyLocation"].removesuffix(f"{KEY}.txt")
        if f"//{body['host']}/" not in folder or not all(url.startswith(folder) for url in body["urlList"]):
            return Reply(status=422)
        if (status := self.answers.pop(0) if self.answers else 200) < 300:
            self.batches.append([self.website.path(url) for url in body["urlList"]])
        return Reply(status=status, headers={"Retry-After": "3600"} if status == 429 else {})

    def heard(self):
        batches, self.batches = self.batches, []
        return sorted(path for batch in batches for path in batch)


@pytest.fixture
def engine(website):
    return Engine(website)


def test_exactly_what_came_changed_or_went_is_sent_once(website, crawl, engine, tmp_path):
    website.publish(["/a", "/b", "/c"], "/cms.xml")
    (file := tmp_path / "site.json").write_text(json.dumps({"spec": {"seo": engine.seo}}))
    crawl("/cms.xml", config=file)
    assert "deploy the release first" in crawl.cli("announce", expect=1).stderr
    deploy(crawl)
    assert json.loads(crawl.cli("announce").stdout)["sent"] == 3
    assert engine.heard() == ["/a", "/b", "/c"]

    website.publish(["/a", "/b", "/d"], "/cms.xml")
    website["/b"], website["/c"] = html("Page /b", "Edited."), Reply(status=410)
    for expected in (["/b", "/c", "/d"], []):
        crawl("/cms.xml")
        crawl.cli("announce")
        assert engine.heard() == expected


def test_what_was_acknowledged_is_kept_and_the_rest_is_sent_next_time(website, site, engine, tmp_path):
    paths = [f"/{number}" for number in range(10_050)]
    Publisher(site, tmp_path).publish(*map(website.url, paths), seo=engine.seo)
    website[f"/{KEY}.txt"] = KEY
    engine.answers = [202, 429]
    first = indexnow.announce(site, "current", "sitecrawl")
    assert (first.sent, first.left) == (10_000, 50)
    assert "too many requests" in first.errors[0]
    engine.answers = [503]
    assert indexnow.announce(site, "current", "sitecrawl") == indexnow.Announced(sent=50)
    assert engine.heard() == sorted(paths)


def test_a_page_in_place_of_the_key_sends_nothing(website, local, engine):
    local.publish(website.url("/a"), seo=engine.seo)
    website[f"/{KEY}.txt"] = html("Not found")
    assert "holds something else" in indexnow.announce(local.site, "current", "sitecrawl").errors[0]
    assert not engine.heard()
