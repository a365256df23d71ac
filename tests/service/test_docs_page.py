"""The server's pages, in a real Chromium that can reach nothing but the server."""

import json
from contextlib import contextmanager

from tests.service.api import Api
from tests.website import Crawler


@contextmanager
def tab(chromium, api, **settings):
    origin, refused = f"http://127.0.0.1:{api.port}", []
    with chromium.new_context(base_url=origin, **settings) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.route(
            lambda url: not url.startswith(f"{origin}/"), lambda route: refused.append(route) or route.abort()
        )
        yield page
    assert not refused


def test_docs_works_offline_and_its_example_crawls(api, website, browser):
    website.publish(["/a", "/b"])
    with tab(browser, api) as page:
        page.goto("/docs")
        page.get_by_text("/ingestion/sitemap").click()
        page.get_by_role("button", name="Try it out").click()
        body = page.locator("textarea")
        body.fill(json.dumps(json.loads(body.input_value()) | {"sitemapUrl": website.url("/sitemap.xml")}))
        page.get_by_role("button", name="Execute").click()
        shown = page.locator(".live-responses-table code").first.inner_text()

    assert json.loads(shown)["message"] == "Ingested 2 of 2 sitemap URLs."


def test_redoc_works_offline(api, browser):
    with tab(browser, api) as page:
        page.goto("/redoc")
        page.get_by_text("API docs by Redocly").wait_for()  # its logo stands beside this
        page.wait_for_load_state("networkidle")
        assert "/ingestion/sitemap" in page.text_content("body")


def test_the_overview_and_the_reports_need_the_key_which_a_browser_can_give(website, tmp_path, browser):
    website.publish(["/a"])
    crawl, report = Crawler(website, tmp_path / "out"), f"/sites/{website.host}/report.html"
    crawl(http_auth="ann:secret")
    crawl(site="public")
    with Api(tmp_path) as api:
        assert ("public" in api.get("/").text, website.host in api.get("/").text) == (True, False)
        assert api.get(report).status_code == 403

    with Api(tmp_path, env={"SITECRAWL_API_KEY": "open:sesame"}) as api:
        for path in ("/", "/index.html", report):
            assert api.get(path).status_code == api.get(path, auth=("me", "open")).status_code == 401
            assert api.get(path, headers={"X-API-Key": "open:sesame"}).status_code == 200
        assert api.http.post("/ingestion/sitemap", json={}, auth=("me", "open:sesame")).status_code == 401

        with tab(browser, api, http_credentials={"username": "me", "password": "open:sesame"}) as page:
            page.goto("/")
            page.get_by_role("link", name=website.host).click()
            assert page.locator("#urls tbody a").inner_text() == website.url("/a")
