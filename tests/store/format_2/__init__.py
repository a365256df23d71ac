"""Small stores that the release with format 2 wrote, and the site that it crawled. See make.py."""

import json
from pathlib import Path

from sitecrawl.search.chunking import hash_of
from tests.store.format_1 import restore
from tests.website import Reply, canonical, html, redirect

HERE = Path(__file__).parent
NAVIGATION = '<nav><a href="/hidden">Hidden</a> <a href="/broken">Broken</a> <a href="/moved">Moved</a></nav>'


def serve(website, edition):
    website.routes.clear()
    website["/"] = html("Home") + NAVIGATION
    website["/news"] = html("News", f"This is the {['first', 'second', 'third'][edition - 1]} edition.")
    website["/guide"] = html("Guide") + '<h2 id="steps">Steps</h2><p>Take one step after the other.</p>'
    website["/flaky"] = html("Page not found", "It does not exist.") if edition == 2 else html("Flaky")
    website["/print"] = html("Home", head=canonical("/"))
    website["/old"] = redirect("/news")
    website["/logo.png"] = Reply(b"\x89PNG\r\n", content_type="image/png")
    website["/hidden"] = html("Hidden")
    for path in (["/offer", "/secret"], ["/secret"], ["/fresh", "/late"])[edition - 1]:
        website[path] = html(f"All about {path[1:]}")
    dates = {"/news": f"2024-0{edition}-01", "/guide": "2023-05-05", "/flaky": f"2024-0{edition}-02"}
    for year in range(2019, 2022):  # with these, more pages are skipped than a spot check takes
        website[f"/{year}"], dates[f"/{year}"] = html(f"Review of {year}"), f"{year}-12-31"
    website.sitemap({path: {"lastmod": dates[path]} if path in dates else {} for path in website.routes})
    website["/moved"] = redirect("/guide")
    website.robots("User-agent: *\nDisallow: /hidden\n")


def servers():
    """The site's origin, and the search server's address and contents, when the stores were written."""
    return json.loads((HERE / "servers.json").read_text())


def load(location, origin=None, azure=None):
    """With `azure`, that server takes the place and the contents of the one that the release filled."""
    was = servers()
    replacements = {was["origin"]: origin or was["origin"]}
    if azure:
        azure.define(was["definition"])
        azure.indexes["sitecrawl"].documents |= was["documents"]
        address = was["address"].replace(was["endpoint"], azure.endpoint)
        replacements[was["endpoint"]] = azure.endpoint
        replacements[hash_of(was["address"])[:12]] = hash_of(address)[:12]
    restore(HERE, location, replacements)
