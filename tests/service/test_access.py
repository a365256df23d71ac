import asyncio
import socket

import pytest

from sitecrawl.config import load_options
from sitecrawl.service.body import options_for, parse, refuse_private_start
from sitecrawl.service.problems import FieldError
from tests.service.api import Api
from tests.website import run, sitecrawl


def test_a_key_guards_all_but_health_and_docs_and_loopback_is_no_target(tmp_path, website):
    with Api(tmp_path, env={"SITECRAWL_API_KEY": "open-sesame"}, private=False) as api:
        for path in ("/metrics", "/sites", "/sites/a/report", "/ingestion/jobs"):
            assert api.get(path).status_code == 401
        for headers in ({}, {"X-API-Key": "open"}, {"Authorization": "Bearer s\xe9same".encode("latin-1")}):
            assert api.ingest(website, headers).status_code == 401
        assert api.get("/openapi.json").status_code == 200
        assert api.get("/sites", headers={"X-API-Key": "open-sesame", "Host": "api.invalid"}).json() == []

        for host in (website.host, f"localhost:{website.server_port}", f"2130706433:{website.server_port}"):
            answer = api.ingest(
                website, {"Authorization": "Bearer open-sesame"}, sitemapUrl=f"http://{host}/"
            )
            assert answer.status_code == 422
            assert "--allow-private-hosts" in answer.json()["errors"][0]["cause"]

    assert not website.hits
    assert "sesame" not in api.log.read_text()


def test_without_a_key_only_localhost_is_answered(api):
    assert api.get("/sites", headers={"Host": "rebound.invalid"}).status_code == 403
    assert api.get("/sites", headers={"Host": f"localhost:{api.port}"}).status_code == 200


def test_it_will_not_listen_beyond_loopback_without_a_key(tmp_path, api):
    assert (
        "needs an API key" in run(sitecrawl("serve", "--host", "0.0.0.0", "--out", tmp_path), expect=2).stderr
    )
    assert "cannot listen" in run(sitecrawl("serve", "--port", api.port, "--out", tmp_path), expect=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_name_that_turns_private_is_refused_when_the_crawl_connects(monkeypatch, website, crawl):
    url = f"http://stub.invalid:{website.server_port}/sitemap.xml"
    options = options_for(parse(f'{{"sitemapUrl": "{url}"}}'.encode()), load_options({}))
    answers = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: answers)

    asyncio.run(refuse_private_start(options))
    answers.append((socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", 0)))
    with pytest.raises(FieldError, match="sitemapUrl: leads to a private"):
        asyncio.run(refuse_private_start(options))
    monkeypatch.undo()

    report = crawl(allow_private_hosts=options.allow_private_hosts, expect=1)
    assert "127.0.0.1 is a private address" in report["errors"][0]
    assert not website.hits


@pytest.mark.parametrize("host", ["www.", "sitecrawl.db-wal", "-dash.invalid"])
def test_a_host_that_cannot_name_a_folder_is_refused(host):
    with pytest.raises(FieldError, match=r"^sitemapUrl: "):
        options_for(parse(f'{{"sitemapUrl": "http://{host}/"}}'.encode()), load_options({}))
