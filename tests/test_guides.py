"""The commands of each guide, run as they stand, with the test's own servers in place of those named."""

import asyncio
import json
import os
import re
import shutil
import sys
from pathlib import Path

import yaml
from mcp import Client, StdioServerParameters

from tests.search.models import write_model
from tests.services import Service, free_port, program, wait_until
from tests.website import ROOT, Reply, html, json_lines, run


class Reader:
    """Follows a guide in a folder of their own, whose `./run` uses the test's environment."""

    def __init__(self, guide, folder, replacements):
        self.folder, self.text = folder, (ROOT / "docs/guides" / guide).read_text("utf-8")
        for named, actual in replacements.items():
            self.text = self.text.replace(named, str(actual))
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {"PATH": path, "PYTHONPATH": str(ROOT)}
        (folder / "run").write_text('#!/bin/sh\nexec "$@"\n')
        (folder / "run").chmod(0o755)

    def blocks(self, language):
        return re.findall(rf"```{language}\n(.*?)```", self.text, re.DOTALL)

    def type(self, commands, expect=0):
        return run(["sh", "-ec", commands], cwd=self.folder, env=self.env, expect=expect)


def test_a_documentation_site_for_an_agent(website, tmp_path):
    website["/guide/"] = html("Guide", '<a href="upload">Uploads</a> and <a href="/blog">the blog</a>.')
    website["/guide/upload"] = html("Uploads", "To upload a file, drop it on the window.")
    names = {"https://docs.example.com": website.origin, "~": tmp_path, "/path/to/clone": tmp_path}
    reader = Reader("agent.md", tmp_path, names)
    crawl, ask, refresh, add_vectors = reader.blocks("sh")
    [server] = json.loads(reader.blocks("json")[0])["mcpServers"].values()

    async def answers():
        async with Client(StdioServerParameters(**server, env=reader.env)) as agent:
            result = await agent.call_tool("search", {"query": "how do I upload a file?"})
            return " ".join(hit["text"] for hit in result.structured_content["hits"])

    reader.type(crawl)
    assert "/blog" not in website.fetched()
    assert "drop it on the window" in reader.type(ask).stdout

    website["/guide/upload"] = html("Uploads", "To upload a file, press the button.")
    [change] = json_lines(reader.type(refresh).stdout)
    assert "+To upload a file, press the button." in change["diff"]

    reader.type(add_vectors.replace("Xenova/all-MiniLM-L6-v2", str(write_model(tmp_path / "model"))))
    assert "press the button" in asyncio.run(answers())


def test_a_sitemap_from_ci(website, tmp_path):
    reader = Reader("sitemap.md", tmp_path, {"https://example.com": website.origin})
    site_file, workflow = reader.blocks("yaml")
    (tmp_path / "sitecrawl.yaml").write_text(site_file)
    steps = yaml.safe_load(workflow)["jobs"]["sitemap"]["steps"]
    [script] = [step["run"] for step in steps if step.get("name") == "Crawl"]
    [cached] = {step["with"]["path"] for step in steps if step.get("uses", "").startswith("actions/cache")}

    def link_to(*paths):
        website["/"] = html("Home", " ".join(f'<a href="{path}">More</a>' for path in paths))

    def job(expect=0):
        """Deploys what the job leaves in `public`, and returns the paths in the sitemap that is served."""
        shutil.rmtree(tmp_path / "public", ignore_errors=True)
        website.hits.clear()
        reader.type(script, expect)
        for file in tmp_path.glob("public/*"):
            website[f"/{file.name}"] = Reply(file.read_text("utf-8"), content_type="text/plain")
        return [
            website.path(url) for url in re.findall("<loc>(.*)</loc>", website.routes["/sitemap.xml"].body)
        ]

    website.routes |= {path: html(f"Page {path}") for path in ("/a", "/b", "/c")}
    link_to("/a", "/b")
    reader.type(*reader.blocks("sh"))
    assert job() == ["/", "/a", "/b"]
    assert "Page /a" in website.routes["/llms.txt"].body

    link_to("/a", "/c")
    assert job() == ["/", "/a", "/c"]
    assert "/a" not in website.fetched(200)

    del website.routes["/c"]
    assert job(expect=5) == ["/", "/a", "/c"]

    link_to("/a")
    shutil.rmtree(tmp_path / cached)
    assert job() == ["/", "/a"]


def test_scrapy_with_mongodb_and_scrapyd(website, tmp_path, mongodb_uri):
    program("curl")
    website.publish(["/a", "/b"])
    scrapyd = f"127.0.0.1:{(port := free_port())}"
    names = {
        "https://example.com": website.origin,
        "mongodb://localhost:27017/sitecrawl": mongodb_uri,
        "localhost:6800": scrapyd,
    }
    reader = Reader("scrapyd.md", tmp_path, names)
    for folder in ("sitecrawl", "deploy"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name in ("setup.py", "pyproject.toml", "scrapy.cfg"):
        (tmp_path / name).write_text((ROOT / name).read_text().replace("localhost:6800", scrapyd))
    (tmp_path / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\n")
    (tmp_path / "read.py").write_text(*reader.blocks("python"))
    crawl, serve, schedule, look = reader.blocks("sh")

    assert website.url("/a Page /a") in reader.type(f"{crawl}./run python read.py").stdout
    assert len(json_lines((tmp_path / "out/pages.jsonl").read_text())) == 2

    website.publish(["/a", "/b", "/c"])
    website.hits.clear()
    serve = ["sh", "-ec", serve.replace("./run", "exec ./run")]  # so that it is Scrapyd that gets stopped
    with Service(serve, port, cwd=tmp_path, env=os.environ | reader.env):
        reader.type(schedule)
        logs = tmp_path / "logs/sitecrawl/sitemap"
        wait_until(lambda: any("Ingested" in log.read_text() for log in logs.glob("*")), "the job", 120)
    assert website.fetched(200) == ["/c"]

    reader.env["SITECRAWL_STORE"] = mongodb_uri  # as the first terminal still has it
    _, latest, _, change = reader.type(look).stdout.splitlines()
    assert (latest.split()[2], json.loads(change)["url"]) == ("ok", website.url("/c"))
