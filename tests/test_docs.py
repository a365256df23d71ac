"""The README's commands and the example site files work, and the docs agree with the code."""

import re
import shlex
import sys
import tomllib

import pytest

from sitecrawl import Site
from sitecrawl.cli import demo_site
from sitecrawl.config import load_options
from tests import manual
from tests.website import ROOT, Reply, html, run, sitecrawl

README = (ROOT / "README.md").read_text("utf-8")
DOCS = [*manual.PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]


def commands(program):
    lines = re.findall(rf"^(?:\$ )?{re.escape(program)} (.*)", README, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def test_the_readmes_first_commands(website, tmp_path):
    website.publish(["/upload"])
    website["/upload"] = html("Upload", "How to upload a file.")
    ours = {"https://example.com": website.origin, "example.com": website.host}
    crawl, search = ([ours.get(word, word) for word in words] for words in commands("sitecrawl"))
    run(sitecrawl(*crawl), cwd=tmp_path)
    assert website.url("/upload") in run(sitecrawl(*search), cwd=tmp_path).stdout


def test_the_readmes_crawl(website, tmp_path):
    website.publish(["/a"])
    [command] = commands("./run scrapy")
    command = [word.replace("https://example.com", website.origin) for word in command]
    run([sys.executable, "-m", "scrapy", *command], env={"SITECRAWL_OUT": str(tmp_path)}, cold=True)
    assert website.url("/a") in (tmp_path / website.host / "current" / "sitemap.xml").read_text()


def test_the_readmes_tour_prints_what_it_shows(tmp_path):
    first, *others = commands("./run sitecrawl")
    printed = run(sitecrawl(*first), cwd=tmp_path).stderr
    name, port = re.search(r"^(demo(?:-(\d+))?): ", printed, re.MULTILINE).groups()
    for command, *words in others:
        done = run(sitecrawl(command, *(name if word == "demo" else word for word in words)), cwd=tmp_path)
        assert done.stdout or done.stderr
        printed += done.stdout
    printed = printed.replace(name, "demo").replace(port or "28620", str(demo_site.PORT))
    shown = re.search(r"```console\n(.*?)```", README, re.DOTALL)[1]
    for line in re.sub(r"^\$ .*|…| \([\d.]+ s\)", "", shown, flags=re.MULTILINE).splitlines():
        assert line in printed
    assert (tmp_path / "out" / name / "production" / "sitemap.xml").exists()


def test_the_python_example(website, tmp_path):
    website.publish(["/upload"])
    website["/upload"] = html("Upload", "How to upload a file.")
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)[1]
    done = run([sys.executable, "-c", example.replace("https://example.com", website.origin)], cwd=tmp_path)
    report, page, hit = done.stdout.splitlines()
    assert report == "True 1 None"
    assert page.startswith(website.url("/upload Upload"))
    assert hit.startswith(website.url("/upload"))


def test_the_langchain_examples(website, crawl, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.vectorstores import InMemoryVectorStore

    _, *blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    exec("\n".join(blocks), example := {"__name__": "example"})
    website.publish(["/a", "/b", "/c", "/gone"])
    website["/a"] = html("Upload", "How to upload a file. <b class=sku>A1</b>")
    crawl(fields="sku=.sku")
    site = Site(crawl.name, out=crawl.out)
    [found] = example["SiteRetriever"](site=site).invoke("uploading")
    assert found.metadata == {"source": website.url("/a"), "title": "Upload", "sku": "A1"}

    vector_store = InMemoryVectorStore(DeterministicFakeEmbedding(size=4))
    since = example["refresh"](vector_store, site)
    website["/b"], website["/gone"] = html("Renamed"), Reply(status=410)
    crawl(fields="sku=title")  # only this changes /a and /c
    assert example["refresh"](vector_store, site, since) == since + 2
    held = {key: (each["text"], each["metadata"]["sku"]) for key, each in vector_store.store.items()}
    assert held == {chunk.id: (chunk.text, chunk.title) for chunk in site.chunks()}
    assert len(held) == 3


@pytest.mark.parametrize("path", sorted(ROOT.glob("pipelines-config/*")), ids=lambda path: path.name)
def test_each_example_site_file_drives_a_crawl(path, website, crawl, request):
    """With the test's own site and servers in place of those that the file names."""
    options = load_options({"config": path})
    if options.search_url:
        pytest.skip("tests/search/test_sinks_sync.py runs it against its server")
    website.publish(["/a"])
    overrides = {"config": path, "site": crawl.name, "allowed_hosts": website.host}
    if options.store:
        crawl.store = request.getfixturevalue("mongodb_uri")
    if options.azure_search_endpoint:
        overrides |= request.getfixturevalue("azure").options()
    assert crawl(**overrides)["totalIngested"] == 1
    assert crawl.pages()["/a"]["tags"] == options.tags


def test_the_generated_tables_are_current():
    for path, text in manual.generated():
        assert path.read_text("utf-8") == text, "run: python -m tests.manual"


def test_the_readme_names_every_page_and_extra():
    assert [path for path in DOCS[1:] if f"({path.relative_to(ROOT).as_posix()})" not in README] == []
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    assert [extra for extra in extras if f"`{extra}`" not in README] == ["dev"]


@pytest.mark.parametrize("path", DOCS, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", path.read_text("utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
