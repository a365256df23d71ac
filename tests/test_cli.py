"""The command line as a person meets it, ordinary mistakes included."""

import os
import subprocess
import sys

import pytest

from sitecrawl.cli import COMMANDS, main, parse
from sitecrawl.cli.arguments import TASKS, arguments_from
from sitecrawl.cli.paths import names_a_path
from sitecrawl.config import OPTIONS, load_options
from tests import forking
from tests.services import free_port
from tests.website import Reply, html, run, sitecrawl


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: sitecrawl {command}" in capsys.readouterr().out


@pytest.mark.parametrize(("command", "module", "extra"), [("mcp", "mcp", "mcp"), ("serve", "fastapi", "api")])
def test_a_missing_extra_is_named(command, module, extra, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, module, None)
    assert main([command]) == 2
    assert f'pip install ".[{extra}]"' in capsys.readouterr().err


def test_a_missing_extra_can_be_installed_without_a_checkout(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    main(["serve"])
    assert f'{sys.executable} -m pip install "fastapi' in capsys.readouterr().err


def test_each_option_has_one_place_in_the_help():
    assert sorted(" ".join(TASKS.values()).split()) == sorted(OPTIONS.keys() - {"url"})


@pytest.mark.parametrize(
    ("start", "is_path"),
    [
        *(
            (path, True)
            for path in ["sites", "sites/", "sites/urls.txt", "./example.com", "~/list", r"C:\\list"]
        ),
        *((path, True) for path in ["example.com.yaml", "sitemap.xml.gz", "example.com/saved.xml"]),
        *((url, False) for url in ["example.com", "example.com/", "example.com/sitemap.xml", "localhost"]),
        *(
            (url, False)
            for url in ["wiki", "wiki/sitemap.xml", "wiki:8080", "http://sites/docs.yaml", "a" * 999]
        ),
    ],
)
def test_what_counts_as_a_path(tmp_path, monkeypatch, start, is_path):
    monkeypatch.chdir(tmp_path)
    for folder in ("sites", "example.com", "localhost"):
        (tmp_path / folder).mkdir()
    (tmp_path / "example.com/saved.xml").touch()
    assert names_a_path(start) is is_path


def test_the_overview_imports_nothing_heavy():
    script = "import sys, sitecrawl.cli; sitecrawl.cli.main([]); print(*sys.modules)"
    modules = run([sys.executable, "-c", script], cold=True).stdout.split()
    assert not {"scrapy", "pydantic", "turbohtml"} & set(modules)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["crawll"], 2, "did you mean crawl?"),
        (["crawl"], 2, "url is required"),
        (["crawl", "URL", "--max-page", "3"], 2, "did you mean --max-pages?"),
        (["crawl", "URL", "--max-pages", "-3"], 2, "max_pages: should be greater than or equal to 1"),
        (["crawl", "URL", "--fail-on", "brokn"], 2, "broken"),
        (["crawl", "URL", "--config", "nothing.yaml"], 2, "cannot read the site file nothing.yaml"),
        (["crawl", "sites/docs.yaml"], 2, "cannot read the site file sites/docs.yaml"),
        (["crawl", "Docs.YML"], 2, "cannot read the site file Docs.YML"),
        (["crawl", "urls.txt"], 2, "cannot read urls.txt"),
        (["crawl", "."], 2, "holds no site files"),
        (["crawl", ".", "--public-base-url", "URL"], 2, "it has no index.html"),
        (["crawl", ".", "--site", "one"], 2, "give either . or --site"),
        (["crawl", "--site", "docs"], 2, "there is no crawl to repeat"),
        (["sites"], 2, "there is no store"),
        (["mcp"], 2, "there is no store"),
        (["crawl", "URL", "-O", "pages.unknown"], 2, "-O: "),
        (["crawl", "URL", "-O", "%(sit)s.jsonl"], 2, "%(sit)s, which has no value; did you mean site?"),
        (["changes", "example.com", "--since", "9" * 20], 2, "--since: must be from 0 to"),
        (["crawl", "URL", "--out", os.devnull], 1, "is not a writable folder"),
        (["crawl", "URL", "--allow-private-hosts", "127.0.0.1:1"], 2, "unrecognized arguments: 127.0.0.1:1"),
        (["serve", "--allow-private-hosts", "10.0.0.1", "--port", "-1"], 2, "unrecognized arguments"),
        (["pages", "example.com"], 2, "there is no store"),
        (["extract", "nothing.html"], 2, "cannot read nothing.html"),
        (["extract", "no\nthing\x1b[2J.html"], 2, "cannot read no thing [2J.html"),
    ],
)
def test_a_mistake_gets_one_line_and_touches_nothing(website, tmp_path, arguments, code, message):
    arguments = [website.url("/") if each == "URL" else each for each in arguments]
    done = run(sitecrawl(*arguments), expect=code, cwd=tmp_path)
    assert message in done.stderr
    assert (done.stderr.count("\n"), website.hits, list(tmp_path.iterdir())) == (1, [], [])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--dry-run localhost", {"dry_run": True}),
        ("--dry-run False localhost", {"dry_run": False}),
        ("localhost --no-respect-noindex --dry-run", {"dry_run": True, "respect_noindex": False}),
        ("localhost --tags a,b --tags c", {"tags": ["a", "b", "c"]}),
        ("localhost --metadata a=1 --metadata b=2", {"metadata": {"a": "1", "b": "2"}}),
        ("localhost --http-headers A:1,2 --http-headers B:3", {"http_headers": {"A": "1,2", "B": "3"}}),
    ],
)
def test_switches_and_repeated_flags(words, expected):
    args = parse("crawl", words.split())
    options = load_options(arguments_from(args))
    assert args.start == "localhost"
    assert {name: getattr(options, name) for name in expected} == expected


def test_scrapy_crawl_has_the_same_exit_codes(tmp_path):
    scrapy = [sys.executable, "-m", "scrapy", "crawl", "sitemap", f"-aout={tmp_path}", "-sRETRY_TIMES=0"]
    assert "did you mean url?" in run([*scrapy, "-aurll=x"], expect=2).stderr
    assert "no sitemap could be read" in run([*scrapy, f"-aurl=127.0.0.1:{free_port()}"], expect=1).stderr


def test_a_wrong_password_and_an_unknown_site(website, crawl):
    website["/sitemap.xml"] = Reply(status=401)
    crawl(expect=1, http_auth="me:wrong")
    assert "SITECRAWL_HTTP_AUTH" in crawl.last.stderr
    assert crawl.last.stderr.count("\n") == 1
    assert f"it holds: {crawl.name}" in run(sitecrawl("pages", "other", "--out", crawl.out), expect=2).stderr


def test_a_forgotten_store_is_named_by_the_output_folder(website, crawl, tmp_path):
    website.publish(["/a"])
    crawl(store=tmp_path / "other.db")
    for command, site in (("runs", crawl.name), ("export", website.url("/"))):
        assert "other.db" in run(sitecrawl(command, site, "--out", crawl.out), expect=2).stderr


def test_a_closed_pipe_ends_a_command_quietly(website):
    website.sitemap([f"/{n}" for n in range(20_000)])
    pipe = subprocess.PIPE
    with subprocess.Popen(
        sitecrawl("urls", website.url("/sitemap.xml")), stdout=pipe, stderr=pipe
    ) as process:
        assert process.stdout.readline().startswith(b'{"loc"')
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_closed_pipe_for_messages_does_not_change_the_exit_code(crawl):
    with subprocess.Popen(crawl.command(), stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert process.returncode == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("redirection", "code", "lines"), [(">/dev/full", 1, 1), (">&-", 0, 0)])
def test_output_that_goes_nowhere(redirection, code, lines):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *sitecrawl("--version")]
    assert run(command, expect=code, env={"PYTHONUNBUFFERED": ""}).stderr.count("\n") == lines


def test_explain_takes_a_url_without_its_scheme_or_as_our_sitemap_spells_it(website, crawl):
    website.publish(["/a[1]"])
    crawl(public_base_url="https://example.com/docs")
    for address in (f"{website.host}/a[1]", *crawl.listed()):
        assert "a live page" in crawl.cli("explain", address).stdout


def test_extract(tmp_path):
    (tmp_path / "page.html").write_bytes(html("Café", '<a href="b">Next</a> page.').encode("cp1252"))
    done = run(sitecrawl("extract", tmp_path / "page.html", "--url", "https://example.com/a"))
    assert done.stdout == "# Café\n\n[Next](https://example.com/b) page.\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_a_summary(website, crawl):
    website.publish([f"/{n}" for n in range(6)])
    terminal, theirs = os.openpty()
    with forking.Popen(
        crawl.command(throttle_milliseconds=200), stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        shown = b""
        while b"report.html" not in shown:
            shown += os.read(terminal, 4096)
    os.close(terminal)
    assert all(text in shown for text in (b"Fetching pages", b"left", b"Ingested 6 of 6"))
    assert b"Sitemap http" not in shown
