"""Options and site files."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sitecrawl.config import OPTIONS, load_options
from sitecrawl.config.sitefile import _parse_yaml
from sitecrawl.config.values import compile_pattern
from sitecrawl.errors import UsageError
from sitecrawl.fetch.scope import Scope
from tests.website import ROOT


@pytest.fixture
def site_file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "site.yaml").write_text(text, encoding, newline="")
        return {"config": tmp_path / "site.yaml"}

    return write


def test_argument_beats_environment_beats_file_beats_default(site_file):
    config = site_file("spec: {crawl: {maxPages: 1, maxDepth: 1, maxConcurrency: 1}}")
    environ = {"SITECRAWL_MAX_PAGES": "2", "SITECRAWL_MAX_DEPTH": "2", "SITECRAWL_SERVICE_PORT": "80"}
    options = load_options(config | {"max_pages": "3"}, environ=environ)
    assert (options.max_pages, options.max_depth, options.max_concurrency, options.refresh) == (
        3,
        2,
        1,
        "conditional",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_site_file_as_people_save_it(site_file, encoding):
    text = "Metadata:\r\n  name: café\r\n\r\nspec:\r\n  crawl:\r\n    MaxPages: '7'\r\n    render: Never\r\n"
    text += "    respectRobotsTxt: no\r\n    tags: [no, 1.10, 2026-01-01]\r\n    metadata: {rank: 3}\r\n"
    options = load_options(site_file(text, encoding))
    assert (options.site_name, options.max_pages, options.render) == ("café", 7, "never")
    assert (options.respect_robots_txt, options.tags, options.metadata) == (
        False,
        ["no", "1.10", "2026-01-01"],
        {"rank": 3},
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "spec: {crawl: {maxPage: 1}}",
            r"site\.yaml: spec\.crawl\.maxPage: unknown key; did you mean maxPages\?",
        ),
        ("spec: {crawl: {maxPages: many}}", r"site\.yaml: spec\.crawl\.maxPages: should be a valid integer"),
        ("maxPages: 1", "options go under spec.crawl"),
        ("spec:\n  url: a\n  url: b", "line 3: .*url is given twice"),
        ("spec: {apiKey: hunter2, apiKey: hunter2}", "apiKey is given twice"),
        ("spec: {<<: {url: a}, out: b, out: c}", "out is given twice"),
        ("spec: {apiKey: !!binary hunter2}", "put quotes"),
        pytest.param("a: " + "[" * 100_000, "not a YAML or JSON", id="deep brackets"),
        ("%YAML 1.3\n---\nspec: {}", "not a YAML or JSON"),
        ("spec: [", "not valid YAML"),
        ("- a list", "should be a mapping"),
        ("spec: {crawl: {maxPages: 1, max_pages: 2}}", r"spec\.crawl\.max_pages: given twice"),
        ("spec: {maxPages: 1, crawl: {maxPages: 2}}", r"spec\.crawl\.maxPages: given twice"),
        ("spec: {seo: {robots: {}, Robots: {}}}", r"spec\.seo: Robots is given twice"),
        ('{"spec": {"url": "a", "url": "b"}}', "url is given twice"),
        ("spec: {crawl: {config: base.yaml}}", "one site file cannot name another"),
        ("spec: {allowedHosts: [*.example.com]}", r"put quotes around a value that starts with \*"),
        ("spec:\n  apiKey: !hunter2", "line 2: .*put quotes around a value that starts with !"),
        ("spec:\n  apiKey: *hunter2", "line 2: .*put quotes"),
        ("spec: {maxPages: !!int hunter2}", "maxPages: should be a valid integer"),
        ("spec: {url: {{ address }}}", "a key must be text"),
        ("spec: {<<: text}", "expected a mapping or list of mappings for merging"),
        ("# café\nspec:\n\turl: a", "line 3: .*indent with spaces"),
        ("spec: {}\n---\nspec: {}", "line 3: .*holds one document"),
        pytest.param("- " * 200_000, "not a YAML or JSON", id="deep"),
    ],
)
def test_errors_name_the_file_the_key_and_the_cause(site_file, text, message):
    with pytest.raises(UsageError, match=message) as caught:
        load_options(site_file(text))
    assert "hunter2" not in str(caught.value)


def test_yaml_is_read_as_pyyaml_reads_it():
    others = "- &a {x: 1, y: [~, '1', -2.5]}\n- &b {x: 2, z: !!str 3}\n- {<<: [*a, *b], y: }\n- >\n  e\n"
    for text in [others, *(path.read_text() for path in ROOT.glob("pipelines-config/*.yaml"))]:
        assert _parse_yaml(f"{text}\n---\n", "site.yaml") == yaml.safe_load(text)


def test_tabs_may_follow_a_key_or_a_value_and_every_key_is_text(site_file):
    options = load_options(site_file("spec:\n  maxPages:\t7\t# few\n  metadata: {2026: 007, no: 1e3}\t\n"))
    assert (options.max_pages, options.metadata) == (7, {"2026": "007", "no": "1e3"})


def test_empty_text_in_a_file_counts_as_not_given(site_file):
    text = '{"Ingestion": {"Sitemap": {"DocumentIdPrefix": "", "Out": "", "AzureSearchEndpoint": ""}}}'
    assert load_options(site_file(text)).sources.keys() == {"config"}


def test_a_path_may_start_at_the_home_folder(site_file, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    site_file("spec: {out: ~/out, store: ~/pages.db}")
    options = load_options({"config": "~/site.yaml"})
    assert (options.out, options.store_location) == (tmp_path / "out", str(tmp_path / "pages.db"))


@pytest.mark.parametrize(
    ("arguments", "in_the_file", "login"),
    [
        ({"url": "https://new:1@example.com"}, "httpAuth: 'old:2'", "new:1"),
        ({"http_auth": "new:1"}, "url: 'https://old:2@example.com'", "new:1"),
        ({"url": "https://me:1@example.com", "http_auth": "named:2"}, "", "named:2"),
        ({"url": "https://other.example"}, "url: 'https://old:2@example.com'", None),
    ],
)
def test_a_login_in_the_url_ranks_as_the_url_does(site_file, arguments, in_the_file, login):
    assert load_options(site_file(f"spec: {{{in_the_file}}}") | arguments).http_auth == login


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("max_page", "1", r"unknown option max_page; did you mean max_pages\?"),
        ("url", "ftp://example.com", "url: .*not http or https"),
        ("url", "https://me:hunter2%0A@example.com", "url: must not hold control characters"),
        ("url", "https://me:hunter2/x@example.com", "url: .*percent-encode"),
        ("webhook_url", "https://me:hunter2#x@example.com", "webhook_url: .*percent-encode"),
        ("metadata", "team=caf\udce9", "metadata: must not hold invalid Unicode"),
        pytest.param("metadata", '{"a":' * 5000, "metadata: is nested too deeply", id="deep object"),
        ("tags", '["a", b]', "tags: not valid JSON"),
        ("site", "../up", "site: must start with"),
        ("site", "sitecrawl.db-wal", "site: must not end in"),
        ("env", "a/b", "env: must start with"),
        ("env", "report.json", "env: must not end in"),
        ("env", "current.manifest", "env: must not end in"),
        ("include", "(", "include: .*not a valid regular expression"),
        ("keep_selectors", "a[", "keep_selectors: "),
        ("user_agent", "a\r\nX: y", "user_agent: must not hold control characters"),
        ("store", "localhost:27017", "store: looks like a server"),
        ("store", "me:hunter2@db:27017/sitecrawl", "store: looks like a server"),
        ("store", "mongodb:/db", "store: looks like a server"),
        ("store", "postgres://me:hunter2@db", "store: must be a mongodb:// URI"),
        ("http_auth", "hunter2", "http_auth: must be user:password"),
        ("fetch_timeout_seconds", "nan", "fetch_timeout_seconds: "),
    ],
)
def test_bad_arguments(name, value, message):
    with pytest.raises(UsageError, match=message) as caught:
        load_options({name: value})
    assert "hunter2" not in str(caught.value)


def test_no_number_is_unbounded():
    for name in [name for name, field in OPTIONS.items() if field.annotation in (int, float, int | None)]:
        with pytest.raises(UsageError, match=f"{name}: should be less than"):
            load_options({name: str(2**63)})


def test_a_mistyped_variable_is_an_error():
    with pytest.raises(UsageError, match=r"did you mean SITECRAWL_MAX_PAGES\?"):
        load_options({}, environ={"SITECRAWL_MAX_PAGE": "1"})


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"url": "WWW.Example.com"}, "example.com"),
        ({"url": "localhost:8000"}, "localhost:8000"),
        ({"url": "https://www.example.com:8443/sitemap.xml"}, "example.com:8443"),
        ({"url": "example.com", "document_id_prefix": "docs"}, "docs"),
    ],
)
def test_the_name_of_a_site(arguments, name):
    assert load_options(arguments).site_name == name


def test_secrets_are_in_no_dump_or_repr():
    options = load_options({"url": "https://me:hunter2@example.com", "store": "mongodb://me:hunter2@db"})
    assert options.http_auth == "me:hunter2"
    assert "hunter2" not in f"{options!r} {options.saved()} {options.model_dump()}"


@pytest.mark.parametrize(
    ("entry", "url", "allowed"),
    [
        ("Example.com", "https://example.com:8443/", True),
        ("example.com:443", "https://example.com/", True),
        ("example.com:443", "http://example.com/", False),
        ("*.example.com", "https://a.b.example.com/", True),
        ("*.example.com", "https://notexample.com/", False),
        ("https://bücher.example/", "https://xn--bcher-kva.example/", True),
        ("[::1]", "http://[::1]:81/", True),
    ],
)
def test_allowed_hosts(entry, url, allowed):
    assert Scope(load_options({"allowed_hosts": entry})).allows_host(url) is allowed


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("/blog/", True),
        ("*/blog/*", True),
        ("?page=", True),
        (r"page=\d{1,3}$", True),
        ("/blog/*.pdf", False),
    ],
)
def test_patterns_are_text_wildcards_or_regular_expressions(pattern, matches):
    [parsed] = load_options({"include": pattern}).include
    assert bool(compile_pattern(parsed).search("https://example.com/blog/a?page=2")) is matches


@given(st.sampled_from(["url", "allowed_hosts", "include", "metadata", "tags", "public_base_url"]), st.text())
def test_any_text_is_accepted_or_refused_as_a_usage_error(name, text):
    try:
        options = load_options({name: text})
    except UsageError as error:
        assert str(error).startswith(name)  # noqa: PT017
    else:
        assert load_options(options.saved()).model_dump(exclude={"sources"}) == options.model_dump(
            exclude={"sources"}
        )
