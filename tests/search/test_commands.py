import json
import subprocess
import sys
from pathlib import Path

import pytest

from sitecrawl import search
from sitecrawl.cli import main
from sitecrawl.config import Options, load_options
from sitecrawl.errors import MissingExtraError, UsageError
from sitecrawl.store import SiteLock
from tests.search.pages import finish_run, push, put, sections, url

AZURE = {"azure_search_endpoint": "https://name.search.example", "azure_search_key": "k"}
EMBEDDINGS = {"embeddings_url": "https://embeddings.example/v1", "embeddings_model": "m"}


@pytest.fixture
def command(local_site, options, capsys):
    put(local_site, "a", sections("ant", "bee"), title="Insects", tags=["t"])
    finish_run(local_site)

    def run(name, *words):
        code = main([name, "--out", str(options.out), "example.com", *words])
        return code, *capsys.readouterr()

    return run


def test_search_prints_ranked_snippets(command):
    assert command("search", "bee") == (
        0,
        f"1. Insects > About bee\n   {url('a')}\n   About bee Text on bee.\n\n",
        "",
    )
    assert command("search", "zebra") == (0, "", "Nothing found.\n")


def test_search_does_not_repeat_a_heading_that_starts_the_title(command, local_site):
    put(local_site, "b", sections("wasp"), title="About wasp | Insects")
    finish_run(local_site)
    assert command("search", "wasp")[1].startswith("1. About wasp | Insects\n")


def test_search_prints_json_lines(command):
    (line,) = command("search", "insects", "--json", "--limit", "1")[1].splitlines()
    assert set(json.loads(line)) == {
        *("id", "url", "title", "headings", "text", "snippet", "score", "tags", "metadata"),
        *("link", "position", "stale", "fields", "site", "also_at"),
    }


def test_search_filters_and_cites_the_section(command, local_site):
    put(local_site, "hive/b", sections("bee"), tags=["t", "u"], anchors=[[0, "bees", ""]], stale=True)
    finish_run(local_site)
    for flags in (["--tag", "t", "--tag", "u"], ["--under", "hive/"]):
        assert command("search", "bee", *flags)[1].splitlines()[1::4] == [f"   {url('hive/b')}#bees (stale)"]


def test_page_text_cannot_drive_the_terminal(command, local_site):
    put(local_site, "b", "# Wasp \x1b[2J\n\n\x1b]0;x\x07 \x9b31m \u202e wasp", title="\x1b[31mRed\r")
    finish_run(local_site)
    output = command("search", "wasp")[1]
    assert "Red" in output
    assert output.replace("\n", "").isprintable()


def test_sync_updates_or_rebuilds_the_embedded_index(command):
    assert command("sync") == (0, "Embedded index: 2 chunks written, 0 deleted, 0 failed.\n", "")
    assert "0 chunks written" in command("sync")[1]
    assert "2 chunks written" in command("sync", "--rebuild")[1]


def test_sync_waits_for_no_run_but_search_works_beside_one(command, local_site):
    with SiteLock(local_site):
        assert command("sync")[0] == 4
        assert url("a") in command("search", "bee")[1]


def test_sync_exits_3_until_azure_has_everything(command, azure, monkeypatch, options):
    for name, value in azure.environ().items():
        monkeypatch.setenv(name, value)
    azure.fail_items(400, times=1)
    code, output, errors = command("sync")
    assert (code, output) == (3, "Azure AI Search: 1 chunks written, 0 deleted, 1 failed.\n")
    assert url("a") in errors
    assert command("sync")[0] == 0
    assert url("a") in command("search", "bee")[1]
    assert not options.site_folder.exists()


def test_sync_says_when_a_server_is_left_out(command, local_site, azure):
    push(local_site, azure)
    assert f"this sync left out {azure.endpoint}" in command("sync")[2]


def test_processes_share_the_index_and_load_no_azure_code(command, options):
    script = "import sys, sitecrawl.cli as c; sys.exit(c.main() or 'azure.core' in sys.modules)"
    arguments = [sys.executable, "-c", script, "search", "example.com", "bee", "--out", options.out]
    for process in [subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) for _ in range(3)]:
        assert process.communicate()[0].count(url("a")) == 1
        assert process.returncode == 0


@pytest.mark.parametrize(
    ("values", "message"),
    [
        *[
            (AZURE | {"azure_search_index": name}, "azure_search_index")
            for name in ("Docs", "a", "a--b", "_a")
        ],
        (AZURE | {"azure_search_endpoint": "https://name.search.example/?api-key=k"}, "must look like"),
        (AZURE | {"azure_search_key": "“k”"}, "ASCII"),
        ({"azure_search_endpoint": "http://name.search.example"}, "Entra ID needs https"),
        ({"embeddings_url": EMBEDDINGS["embeddings_url"]}, "need both"),
        (AZURE | EMBEDDINGS | {"embeddings_url": "https://u:p@embeddings.example/"}, "credentials"),
    ],
)
def test_options_that_cannot_work_are_refused(values, message):
    with pytest.raises(UsageError, match=message):
        search.check(Options(**values))


def test_a_missing_sdk_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "azure.search.documents", None)
    with pytest.raises(MissingExtraError, match="azure"):
        search.check(Options(**AZURE))


def test_the_ready_site_file_fills_an_index(local_site, azure):
    path = Path(__file__).parents[2] / "pipelines-config" / "azure-search.yaml"
    search.check(load_options({"config": path}))
    put(local_site, "a", "Text.")
    assert search.sync_after_run(local_site, load_options({"config": path, **azure.options()})).written == 1
