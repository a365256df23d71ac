import json
import socket
from pathlib import Path

import pytest

from tests.service.api import FULL_BODY, Api
from tests.website import ROOT, Reply

JSON = {"Content-Type": "application/json"}


def test_a_full_body_gives_the_same_answer_twice(api, website):
    website.publish([*(f"/docs/{n}" for n in range(110)), *(f"/private/{n}" for n in range(10))])
    website.robots("User-agent: *\nDisallow: /private/")
    url = website.url("/sitemap.xml")
    body = FULL_BODY | {"sitemapUrl": url, "allowedHosts": ["127.0.0.1"], "throttleMilliseconds": 2}
    before = api.metrics()

    for status in (200, 304):
        website.hits.clear()
        answer = api.ingest(website, **body)
        result = answer.json()
        assert answer.status_code == 200
        assert result["durationMs"] > 0
        assert list(result.items()) == [
            ("success", True),
            ("sitemapUrl", url),
            ("totalDiscovered", 120),
            ("totalFiltered", 10),
            ("totalIngested", 110),
            ("totalFailed", 0),
            ("durationMs", result["durationMs"]),
            ("message", "Ingested 110 of 110 sitemap URLs."),
            ("errors", None),
            ("site", "contoso"),
            ("reportUrl", "/sites/contoso/report.html"),
        ]
        assert len(website.fetched(status)) == len(website.fetched()) == 110

    added = {name: value - before[name] for name, value in api.metrics().items()}
    assert {name: value for name, value in added.items() if name.endswith(("_total", "_count"))} == {
        "sitemaps_fetched_total": 2,
        "sitemap_urls_discovered_total": 240,
        "sitemap_urls_ingested_total": 220,
        "sitemap_url_failures_total": 0,
        "sitemap_fetch_duration_seconds_count": 2,
        "sitemap_page_duration_seconds_count": 220,
        "sitemap_run_duration_seconds_count": 2,
    }
    assert added['sitemap_page_duration_seconds_bucket{le="+Inf"}'] == 220

    assert api.get(answer.links["monitor"]["url"]).json()["result"] == result
    assert "contoso" in api.get("/sites").json()
    assert api.get(result["reportUrl"]).text == (api.out / "contoso/report.html").read_text()
    assert api.get("/sites/contoso/report").json() == json.loads(
        (api.out / "contoso/report.json").read_text()
    )
    assert api.get("/sites/contoso/sitemap.xml").text == (api.out / "contoso/current/sitemap.xml").read_text()
    assert "Sitemap:" in api.get("/sites/contoso/files/robots.txt").text
    (hit,) = api.get("/sites/contoso/search", params={"q": "docs 107", "limit": 1}).json()
    assert (hit["url"], hit["tags"], hit["metadata"]) == (
        website.url("/docs/107"),
        body["tags"],
        body["metadata"],
    )
    assert hit["id"].startswith("contoso-")
    assert api.get("/sites/contoso/search?q=%00%22").json() == []
    assert api.get("/sites/contoso/search?q=a&limit=0").json()["errors"][0]["field"] == "limit"
    for path in (
        "nobody/report",
        "%00/report",
        "contoso/files/..%2Freport.json",
        "contoso/sitemap.xml?env=%00",
    ):
        assert api.get(f"/sites/{path}").status_code == 404


def test_a_failed_crawl_answers_in_the_same_shape(api, website):
    answer = api.ingest(website)

    assert answer.status_code == 200
    assert (len(answer.json()), answer.json()["success"]) == (11, False)
    assert "HTTP 404" in answer.json()["errors"][0]
    assert api.get("/ingestion/jobs?limit=1").json()[0]["state"] == "failed"


def test_the_body_beats_the_server_whose_own_site_stays_its_own(tmp_path, website):
    website.publish([f"/{n}" for n in range(5)])
    (tmp_path / "site.yaml").write_text(
        """
        metadata: {name: ours}
        spec:
          url: https://ours.invalid/sitemap.xml
          crawl: {maxPages: 2, tags: [default], documentIdPrefix: corp, httpHeaders: {X-Secret: hush}}
          seo: {publicBaseURL: "https://ours.invalid"}
          pages: [{route: /declared}]
        """
    )
    env = {"SITECRAWL_HTTP_AUTH": "user:hush", "SITECRAWL_USER_AGENT": "corpbot"}
    env["SITECRAWL_URL"] = website.origin
    with Api(tmp_path, "--config", tmp_path / "site.yaml", env=env) as api:
        assert api.ingest(website, MaxPages=3, tags=None).json()["totalIngested"] == 3
        assert api.get("/sites").json() == [website.host]
        sitemap = api.get(f"/sites/{website.host}/sitemap.xml").text
        hit = api.get(f"/sites/{website.host}/search?q=page").json()[0]

    assert sitemap.count("<loc>") == sitemap.count(website.origin) == 5
    assert (hit["tags"], hit["id"][:5]) == (["default"], "corp-")
    assert {hit.headers["User-Agent"] for hit in website.hits} == {"corpbot"}
    assert not any({"Authorization", "X-Secret"} & hit.headers.keys() for hit in website.hits)


def test_appsettings_gives_the_defaults(tmp_path, website):
    settings = json.loads((ROOT / "pipelines-config/appsettings.json").read_text())
    settings["Ingestion"]["Sitemap"]["MaxSitemapBytes"] = 2_000_000
    Path(config := tmp_path / "appsettings.json").write_text(json.dumps(settings))
    website.publish(["/a"])
    website["/sitemap.xml"] = Reply(website.routes["/sitemap.xml"].body + " " * 2_000_000)

    with Api(tmp_path, "--config", config) as api:
        assert "max_sitemap_bytes (2,000,000)" in api.ingest(website).json()["errors"][0]


def test_without_a_file_a_run_takes_200_pages_and_two_levels(api, website):
    website.index(["/1.xml"])
    website.index(["/2.xml", "/deeper.xml"], "/1.xml")
    website.index(["/3.xml"], "/deeper.xml")
    website.publish([f"/p{n}" for n in range(203)], "/2.xml")

    result = api.ingest(website).json()

    assert (result["totalIngested"], result["totalFiltered"]) == (200, 3)
    assert "deeper than max_depth (2)" in result["errors"][0]


@pytest.mark.parametrize(
    ("fragment", "field", "cause"),
    [
        ('"maxPages": 0', "maxPages", "greater than or equal to 1"),
        ('"maxPages": true', "maxPages", "integer"),
        ('"maxDepth": 1' + "0" * 30, "maxDepth", "too large"),
        ('"maxDepth": 1' + "0" * 9000, "body", "too long"),
        ('"throttleMilliseconds": 1e999', "throttleMilliseconds", "not finite"),
        ('"maxPage": 1', "maxPage", "did you mean maxPages?"),
        ('"maxPages": 1, "MaxPages": 2', "maxPages", "twice"),
        ('"store": "elsewhere.db"', "store", "only the server"),
        ('"sitemapFile": "urls.txt"', "sitemapFile", "unknown key"),
        ('"allowPrivateHosts": true', "allowPrivateHosts", "only the server"),
        ('"documentIdPrefix": "../up"', "documentIdPrefix", "only letters"),
        ('"allowedHosts": ["a/b"]', "allowedHosts", "must be a host"),
        ('"tags": ["a", 1]', "tags.1", "string"),
        (r'"tags": ["\ud800"]', "tags", "invalid Unicode"),
        (r'"\ud800": 1', "\ud800", "unknown key"),
        (r'"metadata": {"a": [{"\u0000": 1}]}', "metadata", "NUL"),
        ('"metadata": {"a": NaN}', "metadata", "not finite"),
        ('"metadata": {"a": ' + "[" * 20 + "]" * 20 + "}", "metadata", "nested"),
        ('"metadata": ' + "[" * 30_000, "body", "nested"),
        ('"tags"', "body", "not valid JSON"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_bad_body_names_the_field_and_cause(api, website, fragment, field, cause):
    body = f'{{"sitemapUrl": "{website.origin}", {fragment}}}'

    answer = api.http.post("/ingestion/sitemap", content=body, headers=JSON)

    assert answer.status_code == 422
    (error,) = answer.json()["errors"]
    assert error["field"] == field
    assert cause in error["cause"]
    assert not website.hits


@pytest.mark.parametrize(
    "url", [None, " ", 7, "sitemap.xml", "ftp://{}/", "http://user:hush@{}/", "http://{}0000/"]
)
def test_a_bad_start_url_is_refused(api, website, url):
    answer = api.ingest(website, sitemapUrl=url.format(website.host) if isinstance(url, str) else url)

    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (422, "sitemapUrl")
    assert "hush" not in answer.text


def test_a_body_must_be_small_and_sent_as_json(api):
    def post(content, headers=JSON):
        return api.http.post("/ingestion/sitemap", content=content, headers=headers).status_code

    with socket.create_connection(("127.0.0.1", api.port)) as connection:  # a caller who gives up halfway
        connection.sendall(
            b"POST /ingestion/sitemap HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: 99\r\n\r\n{"
        )
    assert post(iter([b" " * 40_000] * 2)) == 413
    assert post("{}", {"Content-Type": "text/plain"}) == 415
    assert [post(content) for content in (b"", b"[]", b'{"\xff": 1}')] == [422] * 3


def test_a_probe_may_use_head(api):
    assert api.http.head("/healthz").status_code == 200


def test_the_openapi_document_describes_the_body(api):
    operation = api.get("/openapi.json").json()["paths"]["/ingestion/sitemap"]["post"]
    schema = operation["requestBody"]["content"]["application/json"]["schema"]

    assert (list(schema["properties"]), schema["required"]) == (list(FULL_BODY), ["sitemapUrl"])
    assert {"200", "202", "409", "422", "429"} <= operation["responses"].keys()
    assert api.get("/docs").status_code == 200
