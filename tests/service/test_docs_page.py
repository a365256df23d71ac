"""/docs, in a real Chromium that can reach nothing but the server."""

import json

from playwright.sync_api import sync_playwright

from tests.report.test_page import FLAGS
from tests.services import program


def test_the_page_works_offline_and_its_example_crawls(api, website):
    website.publish(["/a", "/b"])
    origin, refused = f"http://127.0.0.1:{api.port}", []
    executable = program("chromium", "chromium-browser", "google-chrome")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable, args=FLAGS).new_page()
        page.set_default_timeout(120_000)
        page.route(
            lambda url: not url.startswith(f"{origin}/"), lambda route: refused.append(route) or route.abort()
        )
        page.goto(f"{origin}/docs")
        page.get_by_text("/ingestion/sitemap").click()
        page.get_by_role("button", name="Try it out").click()
        body = page.locator("textarea")
        body.fill(json.dumps(json.loads(body.input_value()) | {"sitemapUrl": website.url("/sitemap.xml")}))
        page.get_by_role("button", name="Execute").click()
        shown = page.locator(".live-responses-table code").first.inner_text()

    assert json.loads(shown)["message"] == "Ingested 2 of 2 sitemap URLs."
    assert not refused
