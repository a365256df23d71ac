"""`sitecrawl mcp`, with the official client over standard input and output, and over HTTP."""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from functools import partial

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from sitecrawl.config import Options
from sitecrawl.service.agents import create_server, paginate
from sitecrawl.store import SiteStore, open_store
from tests.search.pages import finish_run, put, sections, url
from tests.service.api import Api
from tests.website import Crawler, html, sitecrawl


async def answer_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else result.structured_content


@asynccontextmanager
async def over_http(api, **headers):
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http,
        Client(streamable_http_client(f"http://127.0.0.1:{api.port}/mcp", http_client=http)) as client,
    ):
        yield partial(answer_of, client)


def ask(api, tool, headers=None, **arguments):
    async def session():
        async with over_http(api, **headers or {}) as call:
            return await call(tool, **arguments)

    return asyncio.run(session())


def test_an_agent_searches_every_site_and_reads_a_page(website, other_website, crawl):
    manual = "</p><p>".join(f"Step {n} of how to descale a kettle with vinegar." for n in range(600))
    website.publish(["/a", "/b"])
    website["/a"] = html("Upload", "How to upload a file.")
    other_website.publish(["/manual"])
    other_website["/manual"] = html("Manual", manual)
    other = Crawler(other_website, crawl.out)
    crawl()
    other()
    program, *arguments = sitecrawl("mcp", "--out", crawl.out)

    async def session():
        async with Client(
            StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        ) as client:
            call = partial(answer_of, client)
            tools = (await client.list_tools()).tools
            assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
                ["search", "fetch", "sites"], True
            )
            sites = (await call("sites"))["result"]
            assert {site["site"]: site["pages"] for site in sites} == {crawl.name: 2, other.name: 1}
            for query, address in [
                ("upload a file", website.url("/a")),
                ("descale a kettle", other_website.url("/manual")),
            ]:
                [best, *_] = (await call("search", query=query))["hits"]
                assert best["url"] == address
            assert (await call("search", query="descale", site=crawl.name))["hits"] == []

            first = await call("fetch", url=best["link"])
            second = await call("fetch", url=best["link"], page=first["next_page"])
            assert first["markdown"] + second["markdown"] == other.pages()["/manual"]["markdown"]
            assert (second["pages"], second["next_page"]) == (2, None)

            assert "ends with page 2" in await call("fetch", url=best["url"], page=3)
            assert "no stored page" in await call("fetch", url=website.url("/never"))
            assert crawl.name in await call("search", query="a", site="nobody")

    website.hits.clear()
    asyncio.run(session())
    assert not website.hits


def test_over_http_an_agent_needs_the_key_and_reads_a_section(website, crawl):
    chapters = "".join(
        f'<h2 id="c{n}">Chapter {n}</h2><p>{f"Words on topic{n}. " * 90}</p>' for n in range(40)
    )
    website.publish(["/manual"])
    website["/manual"] = html(
        "Manual", f'All about kettles.</p>{chapters}<h3 id="end">End</h3><p>The last words.'
    )
    crawl()
    with Api(crawl.out.parent, "--out", crawl.out, env={"SITECRAWL_API_KEY": "open-sesame"}) as api:
        assert api.http.post("/mcp", json={}).status_code == 401
        with pytest.raises(ExceptionGroup):
            ask(api, "sites")
        key = {"Authorization": "Bearer open-sesame", "Host": "docs.invalid"}
        [hit] = ask(api, "search", key, query="topic39")["hits"]
        section = ask(api, "fetch", key, url=hit["link"])
        whole = ask(api, "fetch", key, url=f"{hit['url']}#unknown")
        [site] = ask(api, "sites", key)["result"]
    assert (section["section"], section["pages"]) == ("c39", 1)
    assert section["markdown"] == f"{hit['text']}\n\n### End\n\nThe last words."
    assert (whole["section"], whole["pages"]) == (None, 4)
    assert site["about"].startswith("Manual: All about kettles.")


@pytest.fixture(scope="module")
def shelf(api):
    """The server has no key."""
    with open_store(str(api.out / "sitecrawl.db")) as store:
        shop, club = SiteStore(store, "shop"), SiteStore(store, "club")
        for number in range(60):
            put(shop, f"long/{number}", f"Walrus {number}. " + "Ünd so on. " * 180)
        put(shop, "v1/a", sections("kettles"), tags=["old"], fields={"colour": "red"})
        put(shop, "v2/b", sections("new kettles"), fields={"colour": ["green", "blue"]})
        put(club, "secret", "Members get kettles.")
        club.make_private()
        for site in (shop, club):
            finish_run(site)
    return api


@pytest.mark.parametrize(
    ("filters", "name"),
    [({"under": "/v2"}, "v2/b"), ({"tags": ["old"]}, "v1/a"), ({"where": {"colour": "blue"}}, "v2/b")],
)
def test_an_agents_filters_are_obeyed(shelf, filters, name):
    [hit] = ask(shelf, "search", query="kettles", **filters)["hits"]
    assert (hit["url"], "colour" in hit["fields"]) == (url(name), True)


def test_an_answer_is_bounded_and_its_best_hits_are_whole(shelf):
    answer = ask(shelf, "search", query="walrus", limit=50)
    assert len(json.dumps(answer, ensure_ascii=False).encode()) <= 40_000
    cut = [hit.get("is_cut", False) for hit in answer["hits"]]
    assert (len(cut), cut[:5], cut[-1]) == (50, [False] * 5, True)


def test_a_server_without_a_key_hides_private_sites_and_refuses_other_origins(shelf):
    [site] = ask(shelf, "sites")["result"]
    assert (site["site"], site["folders"]) == ("shop", ["/long", "/v1", "/v2"])
    assert {hit["site"] for hit in ask(shelf, "search", query="members kettles")["hits"]} == {"shop"}
    assert ask(shelf, "search", query="kettles", site="club").endswith("it holds: shop")
    assert "no stored page" in ask(shelf, "fetch", url=url("secret"))
    for headers in ({"Origin": "http://other.invalid"}, {"Host": "rebound.invalid"}):
        assert shelf.http.post("/mcp", json={}, headers=headers).status_code == 403


def test_a_server_with_a_key_serves_private_sites(shelf, tmp_path):
    with Api(tmp_path, "--out", shelf.out, env={"SITECRAWL_API_KEY": "open-sesame"}) as api:
        hits = ask(api, "search", {"X-API-Key": "open-sesame"}, query="members", site=["club", "shop"])[
            "hits"
        ]
    assert [hit["url"] for hit in hits] == [url("secret")]


def test_hundreds_of_sites_are_listed_briefly(tmp_path):
    with open_store(str(tmp_path / "sitecrawl.db")) as store:
        for number in range(200):
            site = SiteStore(store, f"site-{number}")
            put(site, "", "Über kettles. " * 40, title=f"Site {number}")
            finish_run(site)

        async def listed():
            async with Client(create_server(store, Options(out=tmp_path))) as client:
                return (await answer_of(client, "sites"))["result"]

        sites = asyncio.run(listed())
    assert len(json.dumps(sites, ensure_ascii=False).encode()) <= 40_000
    assert (len(sites), sites[0]["about"][:20]) == (200, "Site 0: Über kettles")


@given(st.text("a \n"), st.integers(1, 9))
def test_pages_are_bounded_and_lose_nothing(text, size):
    parts = list(paginate(text, size))
    assert "".join(parts) == text
    assert all(0 < len(part) <= size for part in parts) or parts == [""]
