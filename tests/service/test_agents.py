"""`sitecrawl mcp`, with the official client over standard input and output."""

import asyncio
import os

from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from sitecrawl.service.agents import paginate
from tests.website import Crawler, html, sitecrawl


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

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            tools = (await client.list_tools()).tools
            assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
                ["search", "fetch", "sites"], True
            )
            sites = (await call("sites"))["result"]
            assert {site["site"]: site["pages"] for site in sites} == {crawl.name: 2, other.name: 1}
            for query, url in [
                ("upload a file", website.url("/a")),
                ("descale a kettle", other_website.url("/manual")),
            ]:
                [best, *_] = (await call("search", query=query))["hits"]
                assert best["url"] == url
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


@given(st.text("a \n"), st.integers(1, 9))
def test_pages_are_bounded_and_lose_nothing(text, size):
    parts = list(paginate(text, size))
    assert "".join(parts) == text
    assert all(0 < len(part) <= size for part in parts) or parts == [""]
